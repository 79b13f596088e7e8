/* What a worker does with many ready threads: waves, polls, and convoys at a mutex. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "os/selector.h"
#include "sched/scheduler.h"
#include "support/net.h"

enum { WAVE = 8, CROWD = 100, READERS = 800, LOCKERS = 2000, LOCKINGS = 100, MOST_MESSAGES = 1000000 };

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
static atomic_int readers_done;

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

static atomic_int lockings;

static int lock_often(void *mutex)
{
    for (int i = 0; i < LOCKINGS; i++) {
        EXPECT_OK(cml_mutex_lock(mutex));
        lockings++;
        EXPECT_OK(cml_mutex_unlock(mutex));
    }
    return CML_OK;
}

/* Makes each pass of the queue outlast the time for which a waiter may be overtaken. */
static int slow_passes_down(void *unused)
{
    (void)unused;
    while (lockings < LOCKERS * LOCKINGS) {
        usleep(1000);
        EXPECT_OK(cml_yield());
    }
    return CML_OK;
}

static int start_convoy(cml_group *group, void *mutex)
{
    EXPECT_OK(cml_mutex_lock(mutex));
    for (int i = 0; i < LOCKERS; i++)
        EXPECT_OK(cml_group_spawn(group, lock_often, mutex));
    await_rest();
    EXPECT_OK(cml_group_spawn(group, slow_passes_down, NULL));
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

static atomic_int lockings_at_turn;

static int lock_twice(void *mutex)
{
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(cml_mutex_lock(mutex));
        lockings++;
        EXPECT_OK(cml_mutex_unlock(mutex));
    }
    return CML_OK;
}

static int note_lockings(void *unused)
{
    (void)unused;
    lockings_at_turn = atomic_load(&lockings);
    return CML_OK;
}

static int start_heirs_and_bystander(cml_group *group, void *mutex)
{
    EXPECT_OK(cml_mutex_lock(mutex));
    for (int i = 0; i < LOCKERS; i++)
        EXPECT_OK(cml_group_spawn(group, lock_twice, mutex));
    await_rest();
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_group_spawn(group, note_lockings, NULL));
    return cml_mutex_unlock(mutex);
}

static int expect_bystanders_to_run(void *unused)
{
    (void)unused;
    lockings = 0;
    EXPECT_OK(cml_with_group(CML_TOGETHER, start_heirs_and_bystander, cml_own(cml_mutex_new())));
    EXPECT(lockings_at_turn < LOCKERS / 2);
    return CML_OK;
}

SINGLE_TEST(r6_a_chain_of_heirs_lets_other_threads_run)
{
    EXPECT_OK(cml_run(expect_bystanders_to_run, NULL, &(cml_options){.workers = 1}));
}

static atomic_int bystanders_done;

static int stand_by(void *start)
{
    EXPECT_OK(cml_ivar_read((cml_ivar(int))start, NULL));
    bystanders_done++;
    return CML_OK;
}

static int inherit_early(void *mutex)
{
    EXPECT_OK(cml_mutex_lock(mutex));
    EXPECT(bystanders_done < CROWD / 2);
    return cml_mutex_unlock(mutex);
}

static int receive_request(void *unused)
{
    (void)unused;
    return cml_recv(requests, NULL);
}

static int displace_heir(cml_group *group, void *mutex)
{
    cml_ivar(int) start = cml_own(cml_ivar_new(int));
    requests = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_mutex_lock(mutex));
    EXPECT_OK(cml_group_spawn(group, inherit_early, mutex));
    EXPECT_OK(cml_group_spawn(group, receive_request, NULL));
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_group_spawn(group, stand_by, start));
    await_rest();
    cml_ivar_put(start, 0);
    EXPECT_OK(cml_mutex_unlock(mutex));
    return cml_send(requests, 0);
}

static int expect_early_heir(void *unused)
{
    (void)unused;
    bystanders_done = 0;
    return cml_with_group(CML_TOGETHER, displace_heir, cml_own(cml_mutex_new()));
}

SINGLE_TEST(l1_an_heir_that_loses_the_slot_does_not_wait_for_a_long_queue)
{
    EXPECT_OK(cml_run(expect_early_heir, NULL, &(cml_options){.workers = 1, .seed = 1}));
}

static atomic_int messages;

static int talk_while_holding(void *channel)
{
    cml_mutex *mutex = cml_own(cml_mutex_new());
    EXPECT_OK(cml_mutex_lock(mutex));
    cml_chan(int) line = channel;
    while (cml_choose(cml_on_send(line, &(int){0}), cml_on_recv(line, NULL)).result == CML_OK)
        EXPECT(++messages < MOST_MESSAGES);
    return cml_mutex_unlock(mutex);
}

static int yield_beside_holders(cml_group *group, void *unused)
{
    (void)unused;
    for (int i = 0; i < CROWD; i++) {
        cml_chan(int) line = cml_own(cml_chan_new(int, 0));
        EXPECT_OK(cml_group_spawn(group, talk_while_holding, line));
        EXPECT_OK(cml_group_spawn(group, talk_while_holding, line));
    }
    for (int i = 0; i < 5; i++)
        EXPECT_OK(cml_yield());
    cml_group_cancel(group);
    return CML_OK;
}

static int expect_turns_beside_holders(void *unused)
{
    return cml_with_group(CML_TOGETHER, yield_beside_holders, unused);
}

SINGLE_TEST(r6_holders_of_mutexes_do_not_starve_the_queue)
{
    EXPECT_OK(cml_run(expect_turns_beside_holders, NULL, &(cml_options){.workers = 1, .seed = 1}));
}

static int count_bystander(void *unused)
{
    (void)unused;
    bystanders_done++;
    return CML_OK;
}

static int spawn_and_talk(cml_group *group, void *mutex)
{
    cml_chan(int) line = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_group_spawn(group, talk_while_holding, line));
    await_rest();
    EXPECT_OK(cml_mutex_lock(mutex));
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_group_spawn(group, count_bystander, NULL));
    while (bystanders_done < CROWD)
        EXPECT_OK(cml_send(line, 0));
    cml_group_cancel(group);
    return cml_mutex_unlock(mutex);
}

static int expect_newborns_to_start(void *unused)
{
    (void)unused;
    messages = 0;
    bystanders_done = 0;
    return cml_with_group(CML_TOGETHER, spawn_and_talk, cml_own(cml_mutex_new()));
}

SINGLE_TEST(r6_holders_of_mutexes_do_not_starve_newborns)
{
    EXPECT_OK(cml_run(expect_newborns_to_start, NULL, &(cml_options){.workers = 1, .seed = 1}));
}

static cml_ivar(int) first_read;

/* The first reader readies the bystanders, while the other readers are still urgent. */
static int read_and_yield(void *io)
{
    read_counter(io);
    if (readers_done++ == 0)
        cml_ivar_put(first_read, 0);
    if (readers_done == CROWD)
        EXPECT(bystanders_done >= CROWD / 2);
    EXPECT_OK(cml_yield());
    EXPECT_EQ(readers_done, CROWD);
    return CML_OK;
}

static int start_yielding_readers(cml_group *group, void *bystanders)
{
    for (int i = 0; i < *(const int *)bystanders; i++)
        EXPECT_OK(cml_group_spawn(group, stand_by, first_read));
    wake_readers(group, read_and_yield, CROWD);
    return CML_OK;
}

static int expect_turns_in_between(void *bystanders)
{
    readers_done = 0;
    bystanders_done = 0;
    first_read = cml_own(cml_ivar_new(int));
    return cml_with_group(CML_TOGETHER, start_yielding_readers, bystanders);
}

SINGLE_TEST(r6_urgent_threads_that_yield_go_behind_all_and_do_not_hold_up_the_queue)
{
    const cml_options options = {.workers = 1, .seed = 1};
    EXPECT_OK(cml_run(expect_turns_in_between, &(int){CROWD / 2}, &options));
    EXPECT_OK(cml_run(expect_turns_in_between, &(int){2 * CROWD}, &options));
}

SINGLE_TEST(a_wanted_thread_is_stolen_only_where_it_waits_unpinned)
{
    enum { IN_SLOT, FIRST, PINNED, LAST, ELSEWHERE, THREADS };
    static Thread threads[THREADS] = {[PINNED].task.kind = TASK_PINNED};
    Locker *locker = &this_host()->locker;
    Ready ready;
    cml_ready_init(locker, &ready);
    for (int i = LAST; i >= FIRST; i--)
        cml_ready_prepend(locker, &ready, &threads[i].task);
    ready_hand_off(locker, &ready, &threads[IN_SLOT].task);
    for (int i = 0; i < THREADS; i++) {
        const Task *task = &threads[i].task;
        if (i != FIRST)
            EXPECT(cml_ready_steal_wanted(locker, &ready, task) == (i == IN_SLOT || i == LAST ? task : NULL));
    }
    EXPECT_EQ(ready_listed(&ready), 2);
    EXPECT(ready_take(locker, &ready) == &threads[FIRST].task);
    EXPECT(ready_take(locker, &ready) == &threads[PINNED].task);
    EXPECT(!ready_take(locker, &ready));
}
