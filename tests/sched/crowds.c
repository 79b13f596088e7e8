/* What a worker does with many ready threads: waves, polls, and convoys at a mutex. */
#include <sys/eventfd.h>

#include "os/selector.h"
#include "support/net.h"

enum { WAVE = 8, READERS = 800, LOCKERS = 2000, LOCKINGS = 100 };

static cml_counters counters(void)
{
    cml_counters now;
    EXPECT_OK(cml_read_counters(&now));
    return now;
}

static void await_rest(void)
{
    do
        EXPECT_OK(cml_yield());
    while (counters().ready_threads > 0);
}

/* Starts readers of descriptors, lets them block, and then makes all of the descriptors ready in one turn. */
static void wake_readers(cml_group *group, cml_fn *reader, int count)
{
    int fds[READERS];
    for (int i = 0; i < count; i++) {
        fds[i] = eventfd(0, EFD_NONBLOCK);
        EXPECT_OK(cml_group_spawn(group, reader, adopted(fds[i])));
    }
    await_rest();
    for (int i = 0; i < count; i++)
        EXPECT_OK(eventfd_write(fds[i], 1));
}

static void read_counter(cml_io *io)
{
    EXPECT_EQ(cml_read(io, &(eventfd_t){0}, sizeof(eventfd_t)), sizeof(eventfd_t));
}

static cml_chan(int) requests;
static int readers_done;

static int read_and_forward(void *io)
{
    read_counter(io);
    readers_done++;
    return cml_send(requests, 0);
}

static int receive_first(void *done_by_then)
{
    EXPECT_OK(cml_recv(requests, NULL));
    *(int *)done_by_then = readers_done;
    return CML_OK;
}

static int start_wave(cml_group *group, void *done_by_then)
{
    EXPECT_OK(cml_group_spawn(group, receive_first, done_by_then));
    wake_readers(group, read_and_forward, WAVE);
    return CML_OK;
}

static int expect_wave(void *unused)
{
    (void)unused;
    int done_by_then = 0;
    requests = cml_own(cml_chan_new(int, WAVE));
    EXPECT_OK(cml_with_group(CML_TOGETHER, start_wave, &done_by_then));
    EXPECT_EQ(done_by_then, WAVE);
    return CML_OK;
}

/* The seed keeps the monitor from ending a turn. */
SINGLE_TEST(threads_of_one_poll_run_before_those_that_they_wake)
{
    EXPECT_OK(cml_run(expect_wave, NULL, &(cml_options){.workers = 1, .seed = 1}));
}

static int read_among_few(void *io)
{
    read_counter(io);
    EXPECT(counters().ready_threads < 2 * (uint64_t)MOST_NOTICES);
    return CML_OK;
}

static int start_readers(cml_group *group, void *unused)
{
    (void)unused;
    wake_readers(group, read_among_few, READERS);
    return CML_OK;
}

static int expect_short_queue(void *unused)
{
    return cml_with_group(CML_TOGETHER, start_readers, unused);
}

SINGLE_TEST(a_worker_polls_no_faster_than_it_serves)
{
    EXPECT_OK(cml_run(expect_short_queue, NULL, &(cml_options){.workers = 1, .seed = 1}));
}

static int lockings;

static int lock_often(void *mutex)
{
    for (int i = 0; i < LOCKINGS; i++) {
        EXPECT_OK(cml_mutex_lock(mutex));
        lockings++;
        EXPECT_OK(cml_mutex_unlock(mutex));
    }
    return CML_OK;
}

static int start_convoy(cml_group *group, void *mutex)
{
    EXPECT_OK(cml_mutex_lock(mutex));
    for (int i = 0; i < LOCKERS; i++)
        EXPECT_OK(cml_group_spawn(group, lock_often, mutex));
    await_rest();
    return cml_mutex_unlock(mutex);
}

static int expect_convoy_to_end(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_with_group(CML_TOGETHER, start_convoy, cml_own(cml_mutex_new())));
    EXPECT_EQ(lockings, LOCKERS * LOCKINGS);
    EXPECT(counters().switches < LOCKERS * LOCKINGS / 2);
    return CML_OK;
}

SINGLE_TEST(l1_a_convoy_of_thousands_ends)
{
    EXPECT_OK(cml_run(expect_convoy_to_end, NULL, &(cml_options){.workers = 1}));
}
