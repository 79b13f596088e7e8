/* The gauges of cml_counters, and cml_runtime_read_counters. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "sched/meters.h"
#include "support/harness.h"
#include "support/process.h"

static cml_counters counters(void)
{
    cml_counters now;
    EXPECT_OK(cml_read_counters(&now));
    return now;
}

static cml_counters counters_of(cml_runtime *runtime)
{
    cml_counters now;
    EXPECT_OK(cml_runtime_read_counters(runtime, &now));
    return now;
}

/* Holds the OS thread until the condition holds. The test's time limit catches a gauge that never gets there. */
#define BLOCK_UNTIL(condition) \
    while (!(condition))       \
    usleep(500)

static int block_until_set(void *flag)
{
    BLOCK_UNTIL(atomic_load((atomic_bool *)flag));
    return CML_OK;
}

static cml_runtime *start(cml_options options)
{
    cml_runtime *runtime = NULL;
    EXPECT_OK(cml_runtime_start(&runtime, &options));
    return runtime;
}

static void spawn_in(cml_runtime *runtime, cml_fn *fn, void *arg)
{
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = runtime}, fn, arg));
}

static int await_close(void *gate)
{
    EXPECT_EQ(receive_one(gate), CML_CLOSED);
    return CML_OK;
}

static void expect_threads(uint64_t live, uint64_t ready)
{
    const cml_counters now = counters();
    EXPECT_EQ(now.live_threads, live);
    EXPECT_EQ(now.ready_threads, ready);
}

static int count_through_each_state(void *unused)
{
    (void)unused;
    cml_chan(int) gate = cml_own(cml_chan_new(int, 0));
    expect_threads(1, 0);
    for (int i = 0; i < 10; i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = i < 3}, await_close, gate));
    expect_threads(11, 10);
    EXPECT_OK(cml_sleep(CML_MS(1)));
    expect_threads(11, 0);
    EXPECT_OK(cml_close(gate));
    expect_threads(11, 10);
    EXPECT_OK(cml_sleep(CML_MS(1)));
    expect_threads(1, 0);

    cml_chan(int) numbers = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(receive_one, numbers));
    EXPECT_OK(cml_sleep(CML_MS(1)));
    EXPECT_OK(send_one(numbers));
    expect_threads(2, 1);

    const cml_counters last = counters();
    EXPECT_EQ(last.workers, 1);
    EXPECT_EQ(last.spare_threads + last.pool_threads + last.delay_ns + last.longest_delay_ns, 0);
    EXPECT(last.busy_ns > 0 && last.stack_bytes > 0);
    return CML_OK;
}

SINGLE_TEST(live_and_ready_threads_are_exact_in_a_run_without_a_monitor)
{
    EXPECT_OK(cml_run(count_through_each_state, NULL, &(cml_options){.workers = 1, .virtual_time = true}));
}

static int yield_a_while(void *unused)
{
    (void)unused;
    for (int i = 0; i < 20; i++)
        CML_TRY(i % 10 == 0 ? cml_sleep(CML_US(100)) : cml_yield());
    return CML_OK;
}

TEST(the_gauges_return_to_zero_after_threads_have_moved_between_workers)
{
    for (int is_shuffled = 0; is_shuffled < 2; is_shuffled++) {
        cml_runtime *runtime = start((cml_options){.workers = test_workers(), .shuffled = is_shuffled});
        cml_counters before = counters_of(runtime);
        EXPECT_EQ(before.live_threads, 0);
        EXPECT_EQ(before.workers, test_workers());
        for (int i = 0; i < 200; i++) {
            EXPECT_OK(
                cml_spawn_with(&(cml_spawn_options){.runtime = runtime, .pinned = i % 4 == 0}, yield_a_while, NULL));
            const cml_counters now = counters_of(runtime);
            EXPECT(now.live_threads <= (uint64_t)i + 1);
            EXPECT(now.busy_ns >= before.busy_ns && now.delay_ns >= before.delay_ns);
            before = now;
        }
        BLOCK_UNTIL(counters_of(runtime).live_threads == 0);
        spawn_in(runtime, wait_for_ever, NULL); /* so that the limit of live_threads hides no miscount */
        BLOCK_UNTIL(counters_of(runtime).ready_threads == 0);
        EXPECT_EQ(counters_of(runtime).live_threads, 1);
        EXPECT_OK(cml_runtime_stop(runtime));
    }
}

static atomic_bool is_stuck, may_go_on;

static int get_stuck(void *unused)
{
    (void)unused;
    atomic_store(&is_stuck, true);
    return block_until_set(&may_go_on);
}

/* The delay reaches 30 ms, and is never more than the time since the threads became ready. */
static void expect_delay(cml_runtime *runtime, cml_time began, uint64_t waiters)
{
    const uint64_t least = CML_MS(30);
    BLOCK_UNTIL(counters_of(runtime).longest_delay_ns >= least);
    const cml_counters now = counters_of(runtime);
    const uint64_t most = (uint64_t)(cml_now() - began);
    EXPECT_EQ(now.ready_threads, waiters);
    EXPECT(now.longest_delay_ns <= most && now.busy_ns >= least && now.busy_ns <= most);
    EXPECT(now.delay_ns <= (waiters + 1) * most);
    BLOCK_UNTIL(counters_of(runtime).delay_ns >= waiters * least);
    atomic_store(&may_go_on, true);
    BLOCK_UNTIL(counters_of(runtime).live_threads == 0);
    EXPECT(counters_of(runtime).longest_delay_ns >= least);
    EXPECT_OK(cml_runtime_stop(runtime));
}

SINGLE_TEST(threads_spawned_into_a_stuck_runtime_are_ready_and_delayed)
{
    const cml_time began = cml_now();
    cml_runtime *runtime = start((cml_options){.workers = 1});
    spawn_in(runtime, get_stuck, NULL);
    block_until_set(&is_stuck);
    for (int i = 0; i < 5; i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = runtime, .pinned = i < 2}, set_flag, NULL));
    expect_delay(runtime, began, 5);
}

/* The monitor may end the turn at any call, so this goes round until a thread is left waiting. */
static int strand_a_thread(void *wakes_it)
{
    cml_chan(int) numbers = cml_own(cml_chan_new(int, 0));
    while (counters().ready_threads == 0) {
        EXPECT_OK(wakes_it ? cml_spawn(receive_one, numbers) : cml_spawn(set_flag, NULL));
        if (wakes_it) {
            EXPECT_OK(cml_yield());
            EXPECT_OK(send_one(numbers));
        }
    }
    return get_stuck(NULL);
}

static void expect_delay_behind(cml_fn *fn, void *arg, uint64_t waiters)
{
    const cml_time began = cml_now();
    cml_runtime *runtime = start((cml_options){.workers = 1});
    spawn_in(runtime, fn, arg);
    block_until_set(&is_stuck);
    expect_delay(runtime, began, waiters);
}

SINGLE_TEST(a_new_thread_behind_a_stuck_thread_is_delayed)
{
    expect_delay_behind(strand_a_thread, NULL, 1);
}

SINGLE_TEST(a_woken_thread_behind_a_stuck_thread_is_delayed)
{
    expect_delay_behind(strand_a_thread, "wake it", 1);
}

static int sleep_behind_a_stuck_thread(void *unused)
{
    EXPECT_OK(cml_spawn(get_stuck, unused));
    while (!atomic_load(&may_go_on))
        CML_TRY(cml_sleep(CML_MS(20)));
    return CML_OK;
}

SINGLE_TEST(a_timer_behind_a_stuck_thread_is_delayed)
{
    cml_runtime *runtime = start((cml_options){.workers = 1});
    spawn_in(runtime, sleep_behind_a_stuck_thread, NULL);
    BLOCK_UNTIL(counters_of(runtime).longest_delay_ns >= (uint64_t)CML_MS(30));
    atomic_store(&may_go_on, true);
    EXPECT_OK(cml_runtime_stop(runtime));
}

static atomic_llong longest_wait;

static int take_turns(void *unused)
{
    (void)unused;
    for (cml_time before = cml_now(); cml_yield() == CML_OK; before = cml_now()) {
        const cml_time wait = cml_now() - before;
        if (wait > atomic_load(&longest_wait))
            atomic_store(&longest_wait, wait);
        spin_for(CML_US(500));
    }
    return CML_OK;
}

/* The queue is never empty, but no thread stays in it for longer than a round. */
static int compare_with_true_waits(void *unused)
{
    const cml_time began = cml_now();
    for (int i = 0; i < 20; i++)
        EXPECT_OK(cml_spawn(take_turns, unused));
    cml_time longest_round = cml_now() - began;
    for (int round = 0; round < 15 || counters().longest_delay_ns < (uint64_t)CML_MS(5); round++) {
        const cml_time before = cml_now();
        EXPECT_OK(cml_yield());
        longest_round = MAX_OF(longest_round, cml_now() - before);
    }
    EXPECT((cml_time)counters().longest_delay_ns <= 2 * MAX_OF(longest_round, atomic_load(&longest_wait)));
    return CML_OK;
}

SINGLE_TEST(the_longest_delay_of_a_moving_queue_is_that_of_one_thread)
{
    EXPECT_OK(cml_run(compare_with_true_waits, NULL, &(cml_options){.workers = 1}));
}

SINGLE_TEST(the_longest_delay_is_forgotten_after_two_windows)
{
    const DelayMeter meter = {.sampled_at = 7 * DELAY_WINDOW + 1, .longest = {30, 40}};
    EXPECT_EQ(cml_meters_longest_delay(&meter, 8 * DELAY_WINDOW - 1), 40);
    EXPECT_EQ(cml_meters_longest_delay(&meter, 8 * DELAY_WINDOW), 30);
    EXPECT_EQ(cml_meters_longest_delay(&meter, 9 * DELAY_WINDOW), 0);
}

GREEN_TEST(busy_time_includes_a_turn_that_has_not_ended)
{
    const uint64_t before = counters().busy_ns;
    spin_for(CML_MS(10));
    EXPECT(counters().busy_ns - before >= (uint64_t)CML_MS(10));
}

static bool stays_idle(cml_runtime *runtime)
{
    const cml_counters before = counters_of(runtime);
    usleep(5000);
    const cml_counters after = counters_of(runtime);
    return after.busy_ns == before.busy_ns && after.delay_ns == before.delay_ns;
}

SINGLE_TEST(spares_are_counted_and_their_busy_time_stops_with_their_work)
{
    cml_runtime *runtime = start((cml_options){.workers = 2, .spare_workers = 3});
    EXPECT_EQ(counters_of(runtime).spare_threads, 0);
    for (int i = 0; i < 7; i++)
        spawn_in(runtime, block_until_set, &may_go_on);
    BLOCK_UNTIL(counters_of(runtime).ready_threads == 2 && counters_of(runtime).spare_threads == 3);
    atomic_store(&may_go_on, true);
    BLOCK_UNTIL(counters_of(runtime).live_threads == 0 && stays_idle(runtime));
    EXPECT_OK(cml_runtime_stop(runtime));
}

static atomic_uint calls_begun;

static int begin_call(void *flag)
{
    atomic_fetch_add(&calls_begun, 1);
    return block_until_set(flag);
}

static int make_blocking_call(void *flag)
{
    return cml_blocking(begin_call, flag);
}

TEST(pool_threads_are_counted)
{
    cml_runtime *runtime = start((cml_options){.workers = test_workers(), .blocking_threads = 4});
    EXPECT_EQ(counters_of(runtime).pool_threads, 0);
    for (int i = 0; i < 6; i++)
        spawn_in(runtime, make_blocking_call, &may_go_on);
    BLOCK_UNTIL(atomic_load(&calls_begun) == 4);
    EXPECT_EQ(counters_of(runtime).pool_threads, 4);
    atomic_store(&may_go_on, true);
    EXPECT_OK(cml_runtime_stop(runtime));
}

enum { FRAME_SIZE = 128 << 10 };

static __attribute__((noinline, no_sanitize_address)) int park_deep(void *unused)
{
    volatile char frame[FRAME_SIZE];
    for (size_t i = 0; i < sizeof frame; i += 1024)
        frame[i] = 0;
    return wait_for_ever(unused) + frame[0];
}

/* Spawns threads of which every second one is deep, and returns the stack memory that they add. */
static int64_t park_pairs(int pairs, size_t stack_size)
{
    const uint64_t before = counters().stack_bytes;
    for (int i = 0; i < 2 * pairs; i++)
        EXPECT_OK(
            cml_spawn_with(&(cml_spawn_options){.stack_size = stack_size}, i % 2 ? park_deep : wait_for_ever, NULL));
    EXPECT_OK(cml_sleep(CML_MS(1)));
    return (int64_t)(counters().stack_bytes - before);
}

static int measure_stacks(void *unused)
{
    (void)unused;
    const int64_t overhead = 6 * sysconf(_SC_PAGESIZE); /* of a pair: the frames of the library and of sanitizers */
    const int64_t few = park_pairs(10, 0);
    EXPECT(few >= 10 * (int64_t)FRAME_SIZE && few <= 10 * (FRAME_SIZE + overhead));
    const int64_t huge = park_pairs(1, (size_t)64 << 20);
    EXPECT(huge >= FRAME_SIZE && huge <= FRAME_SIZE + overhead);
    const int64_t many = park_pairs(256, (size_t)512 << 10);
    EXPECT(many >= 200 * (int64_t)FRAME_SIZE && many <= 312 * (FRAME_SIZE + overhead));
    return CML_OK;
}

SINGLE_TEST(stack_memory_is_what_threads_have_touched)
{
    EXPECT_OK(cml_run(measure_stacks, NULL, &(cml_options){.workers = 1, .virtual_time = true}));
}

GREEN_TEST(a_struct_of_another_size_is_filled_to_its_end)
{
    uint64_t words[sizeof(cml_counters) / sizeof(uint64_t) + 1];
    const size_t last = sizeof words / sizeof *words - 1;
    memset(words, 0xff, sizeof words);
    EXPECT_OK(cml_read_counters_raw((cml_counters *)words, 3 * sizeof *words));
    EXPECT(words[0] == 1 && words[3] == UINT64_MAX);
    EXPECT_OK(cml_read_counters_raw((cml_counters *)words, sizeof words));
    EXPECT(words[3] == 1 && words[last] == 0);
}

static void *read_until_closed(void *runtime)
{
    cml_counters now;
    int status = CML_OK;
    while ((status = cml_runtime_read_counters(runtime, &now)) == CML_OK) {
        atomic_store(&may_go_on, true);
        usleep(10);
    }
    EXPECT_EQ(status, CML_CLOSED);
    return NULL;
}

TEST(a_reading_may_race_with_the_stop_of_its_runtime)
{
    cml_runtime *runtime = start((cml_options){.workers = test_workers()});
    EXPECT_EQ(cml_runtime_read_counters(runtime, NULL), -EINVAL);
    EXPECT_EQ(cml_runtime_read_counters(NULL, &(cml_counters){0}), -EINVAL);
    pthread_t reader;
    EXPECT_OK(pthread_create(&reader, NULL, read_until_closed, runtime));
    block_until_set(&may_go_on);
    EXPECT_OK(cml_runtime_stop(runtime));
    EXPECT_OK(pthread_join(reader, NULL));
}
