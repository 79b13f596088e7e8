/* M1: without memory a call gives -ENOMEM or NULL, loses nothing, and works again once there is some. */
#include <stdlib.h>
#include <sys/resource.h>

#include "support/channels.h"
#include "support/process.h"

#if UNDER_SANITIZER

/* A sanitizer cannot go on without memory of its own. It can refuse a large block, once it is told to. */
const char *asan_options(void) __asm__("__asan_default_options");
const char *tsan_options(void) __asm__("__tsan_default_options");

const char *asan_options(void)
{
    return "allocator_may_return_null=1";
}

const char *tsan_options(void)
{
    return asan_options();
}

#endif

SINGLE_TEST(m1_a_capacity_beyond_all_memory_gives_null)
{
    EXPECT(cml_chan_new(int, (size_t)1 << 58) == NULL);
}

#if !UNDER_SANITIZER

typedef struct Block {
    struct Block *next;
} Block;

static Block *hoard;
static struct rlimit usual_limit;

/* Lets the process map nothing more, and takes all that the calling OS thread can still get from malloc. */
static void exhaust_memory(void)
{
    EXPECT_EQ(getrlimit(RLIMIT_DATA, &usual_limit), 0);
    EXPECT_EQ(setrlimit(RLIMIT_DATA, &(struct rlimit){1, usual_limit.rlim_max}), 0);
    size_t taken = 0;
    /* malloc keeps small free blocks apart by size, so each of those sizes is asked for. */
    for (size_t size = 1 << 20; size >= sizeof(Block); size = size > 2048 ? size / 2 : size - 8) {
        for (Block *block; (block = malloc(size)); hoard = block) {
            block->next = hoard;
            taken += size;
            EXPECT(taken < (size_t)MIB(256));
        }
    }
}

static void restore_memory(void)
{
    EXPECT_EQ(setrlimit(RLIMIT_DATA, &usual_limit), 0);
    while (hoard) {
        Block *block = hoard;
        hoard = block->next;
        free(block);
    }
}

/* Declares a test for an outside thread and for a run of one worker, where the test stays on its OS thread. */
#define LOW_MEMORY_TEST(name)       \
    static void name##_check(void); \
    ONE_WORKER_TEST(name)           \
    {                               \
        name##_check();             \
    }                               \
    SINGLE_TEST(name##_on_pthreads) \
    {                               \
        name##_check();             \
    }                               \
    static void name##_check(void)

LOW_MEMORY_TEST(m1_constructors_give_null_without_memory)
{
    exhaust_memory();
    const bool all_null = !cml_chan_new(int, 0) && !cml_chan_new(int, 7) && !cml_chan_new(int, CML_UNBOUNDED) &&
                          !cml_ivar_new(int) && !cml_nack_new() && !cml_group_new(CML_TOGETHER) && !cml_custodian_new();
    restore_memory();
    EXPECT(all_null);
}

LOW_MEMORY_TEST(m1_an_unbounded_send_without_memory_loses_nothing)
{
    IntChan chan = int_chan(CML_UNBOUNDED);
    int sent = 0;
    for (int round = 0; round < 5; round++) {
        exhaust_memory();
        while (cml_send(chan, sent) == CML_OK)
            sent++;
        const ssize_t statuses[] = {cml_send(chan, -1), cml_try_send(chan, -1),
                                    cml_choose(cml_never(), cml_on_send(chan, &(int){-1})).result};
        restore_memory();
        for (int i = 0; i < COUNT_OF(statuses); i++)
            EXPECT_EQ(statuses[i], -ENOMEM);
        EXPECT_OK(cml_send(chan, sent++));
    }
    exhaust_memory();
    EXPECT_OK(cml_close(chan));
    expect_values(chan, 0, sent);
    EXPECT_EQ(cml_recv(chan, NULL), CML_CLOSED);
    restore_memory();
    cml_release(chan);
}

/* The wait after the last value finds a used-up channel that cannot grow. */
LOW_MEMORY_TEST(m1_a_receive_needs_no_memory)
{
    IntChan chan = int_chan(CML_UNBOUNDED);
    exhaust_memory();
    int sent = 0;
    while (cml_send(chan, sent) == CML_OK)
        sent++;
    expect_values(chan, 0, sent);
    const ssize_t status = cml_sync_for(cml_on_recv(chan, NULL), CML_MS(1));
    restore_memory();
    EXPECT_EQ(status, CML_TIMEOUT);
    EXPECT_OK(cml_send(chan, 1));
    expect_values(chan, 1, 1);
    cml_release(chan);
}

LOW_MEMORY_TEST(m1_a_wide_choice_without_memory_takes_nothing)
{
    static cml_event events[20000];
    IntChan chan = full_chan(1);
    int value = UNTOUCHED;
    for (int i = 0; i < COUNT_OF(events); i++)
        events[i] = cml_on_recv(chan, &value);
    exhaust_memory();
    const cml_choice choice = cml_choose_n(events, (size_t)COUNT_OF(events));
    restore_memory();
    EXPECT_CHOICE(choice, -1, -ENOMEM);
    EXPECT_EQ(value, UNTOUCHED);
    expect_values(chan, 0, 1);
    cml_release(chan);
}

static int exhaust_then_idle(void *arg)
{
    (void)arg;
    exhaust_memory();
    return (int)cml_sync(cml_never());
}

typedef struct {
    int started;
    int canceled;
} Tally;

static int idle_and_tally(void *arg)
{
    Tally *tally = arg;
    tally->started++;
    tally->canceled += cml_sync(cml_never()) == CML_CANCELED;
    return CML_OK;
}

LOW_MEMORY_TEST(m1_a_choice_that_runs_out_of_stacks_unwinds_the_branches_that_started)
{
    static cml_event events[2000];
    IntChan chan = full_chan(1);
    Offer ready = offering(cml_on_recv(chan, NULL));
    Tally tally = {0};
    events[0] = offer_branch(&ready);
    events[1] = cml_branch(exhaust_then_idle, NULL);
    for (int i = 2; i < COUNT_OF(events); i++)
        events[i] = cml_branch(idle_and_tally, &tally);
    const cml_choice choice = cml_choose_n(events, (size_t)COUNT_OF(events));
    restore_memory();
    EXPECT_EQ(choice.result, -ENOMEM);
    EXPECT_EQ(tally.canceled, tally.started);
    EXPECT_LOST(&ready);
    EXPECT_CHOICE(cml_choose(offer_branch(&ready)), 0, CML_OK);
    EXPECT_WON(&ready);
    cml_release(chan);
}

static int count_run(void *runs)
{
    ++*(int *)runs;
    return CML_OK;
}

ONE_WORKER_TEST(m1_without_memory_exactly_the_accepted_spawns_run)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    int runs = 0;
    int accepted = 1;
    EXPECT_OK(cml_group_spawn(group, count_run, &runs));
    exhaust_memory();
    int status;
    while ((status = cml_group_spawn(group, count_run, &runs)) == CML_OK)
        accepted++;
    const int joined = cml_group_wait(group);
    restore_memory();
    EXPECT_EQ(status, -ENOMEM);
    EXPECT_OK(joined);
    EXPECT_EQ(runs, accepted);
}

static void count_release(void *releases)
{
    ++*(int *)releases;
}

static int own_until_refused(void *releases)
{
    exhaust_memory();
    int owned = 0;
    while (cml_own_with(releases, count_release))
        owned++;
    const int released_at_refusal = *(int *)releases;
    const int hook_status = cml_at_shutdown(count_release, releases);
    restore_memory();
    EXPECT_EQ(released_at_refusal, 1);
    EXPECT_EQ(hook_status, -ENOMEM);
    return owned;
}

ONE_WORKER_TEST(m1_owning_without_memory_releases_the_thing)
{
    int releases = 0;
    const int owned = cml_contained(own_until_refused, &releases);
    EXPECT_EQ(releases, owned + 1);
}

#endif
