/* A thread that stays parked keeps only the stack memory that its frames need. Memory that is kept hangs a test. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/stacks.h"

enum { DEPTH = 64 << 10, MOST_STACKS = 16, LIVE_BYTES = 10000, PATTERN = 0x5a };

/* Addresses deep in the used parts of the parked stacks. */
static char *_Atomic depths[MOST_STACKS];
static atomic_int depth_count;
static atomic_bool may_end;
static cml_ivar(int) gate;

static void dirty_stack(void)
{
    EXPECT_OK(use_stack(&(size_t){DEPTH}));
    depths[depth_count++] = (char *)__builtin_frame_address(0) - DEPTH / 2;
}

static bool is_resident(char *address)
{
    unsigned char state = 0;
    EXPECT_EQ(mincore(address - (uintptr_t)address % (uintptr_t)sysconf(_SC_PAGESIZE), 1, &state), 0);
    return state & 1;
}

static void await_release(int count, void (*pass_time)(void))
{
    for (int i = 0; i < count; i++)
        while (!depths[i] || is_resident(depths[i]))
            pass_time();
}

/* Calls fn from a frame whose contents must survive, on a stack that has been used below that frame. */
static int call_from_used_stack(cml_fn *fn)
{
    volatile char live[LIVE_BYTES];
    for (int i = 0; i < LIVE_BYTES; i++)
        live[i] = PATTERN;
    dirty_stack();
    const int result = fn(NULL);
    for (int i = 0; i < LIVE_BYTES; i++)
        EXPECT_EQ(live[i], PATTERN);
    return result;
}

static int read_gate(void *unused)
{
    return cml_ivar_read(gate, (int *)unused);
}

static int block_until_the_end(void *unused)
{
    (void)unused;
    while (!may_end)
        usleep(10000);
    return CML_OK;
}

static int park_plainly(void *unused)
{
    (void)unused;
    return call_from_used_stack(read_gate);
}

static int call_blocking(void *unused)
{
    return cml_blocking(block_until_the_end, unused);
}

static int choose_among_two(void *unused)
{
    return (int)cml_choose(cml_branch(park_plainly, unused), cml_branch(park_plainly, unused)).result;
}

static int park_in_inner_choice(void *unused)
{
    (void)unused;
    return call_from_used_stack(choose_among_two);
}

static int choose_among_nested(void *unused)
{
    return (int)cml_choose(cml_branch(park_in_inner_choice, unused), cml_branch(park_plainly, unused)).result;
}

static int win_then_park(void *unused)
{
    EXPECT_OK(cml_sync(cml_always()));
    return park_plainly(unused);
}

static int choose_a_winner(void *unused)
{
    return (int)cml_sync(cml_branch(win_then_park, unused));
}

static int wake_often(void *unused)
{
    (void)unused;
    while (!may_end)
        EXPECT_OK(cml_sleep(CML_MS(100)));
    return CML_OK;
}

static int start_on_used_stack(void *fn)
{
    return call_from_used_stack(*(cml_fn **)fn);
}

static void nap(void)
{
    EXPECT_OK(cml_sleep(CML_MS(20)));
}

static void keep_busy(void)
{
    for (int i = 0; i < 1000; i++)
        EXPECT_OK(cml_yield());
}

static int park_in_every_way(void *pass_time)
{
    static cml_fn *ways[] = {read_gate, call_blocking, choose_among_nested, choose_a_winner, wake_often};
    enum { STACKS = 1 + 1 + 5 + 2 + 1 };
    gate = cml_own(cml_ivar_new(int));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < COUNT_OF(ways); i++)
        EXPECT_OK(cml_group_spawn(group, start_on_used_stack, (void *)&ways[i]));
    await_release(STACKS, *(void (**)(void))pass_time);
    may_end = true;
    cml_ivar_put(gate, 1);
    return cml_group_wait(group);
}

SINGLE_TEST(m2_parked_threads_and_branches_give_back_their_used_stack)
{
    EXPECT_OK(cml_run(park_in_every_way, (void *)&(void (*)(void)){nap}, &(cml_options){.workers = 2}));
}

SINGLE_TEST(m2_parked_threads_give_back_their_used_stack_in_a_busy_run)
{
    EXPECT_OK(cml_run(park_in_every_way, (void *)&(void (*)(void)){keep_busy}, &(cml_options){.workers = 1}));
}

#if !UNDER_TSAN /* whose own OS thread keeps waking */
static void sleep_outside(void)
{
    usleep(20000);
}

/* Nothing else wakes the run, so this also shows that the run then stops waking itself. */
static void *watch_two_parks(void *channel)
{
    for (int park = 1; park <= 2; park++) {
        await_release(park, sleep_outside);
        for (int64_t sleeps = 3; park == 1 && sleeps > 1;) {
            const int64_t before = process_sleep_count();
            usleep(1500000);
            sleeps = process_sleep_count() - before;
        }
        EXPECT_OK(send_one(channel));
    }
    return NULL;
}

static int park_twice(void *channel)
{
    for (int park = 0; park < 2; park++) {
        dirty_stack();
        EXPECT_OK(cml_within(CML_SECONDS(3600), receive_one, channel)); /* a timer stops the looks for deadlock */
    }
    return CML_OK;
}

SINGLE_TEST(m2_idle_run_gives_back_stack_at_each_park_and_then_sleeps)
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    pthread_t watcher;
    EXPECT_EQ(pthread_create(&watcher, NULL, watch_two_parks, channel), 0);
    EXPECT_OK(cml_run(park_twice, channel, &(cml_options){.workers = 2}));
    EXPECT_EQ(pthread_join(watcher, NULL), 0);
    cml_release(channel);
}
#endif
