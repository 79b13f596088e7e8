/* R1 and R2: what a run uses, what it gives, and how it ends. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

TEST(r1_gives_mains_result_run_after_run)
{
    int results[] = {0, 42, -EIO, CML_CLOSED, CML_CANCELED};
    for (int i = 0; i < COUNT_OF(results); i++) {
        EXPECT_EQ(test_run(give_result, &results[i]), results[i]);
        EXPECT_EQ(cml_run(give_result, &results[i], NULL), results[i]);
        EXPECT_EQ(strlen(cml_run_error()), 0);
    }
}

SINGLE_TEST(r1_options_out_of_range_are_refused)
{
    atomic_bool ran = false;
    EXPECT_EQ(cml_run(set_flag, &ran, &(cml_options){.workers = 4097}), -EINVAL);
    EXPECT_EQ(cml_run(set_flag, &ran, &(cml_options){.stack_size = ((size_t)1 << 40) + 1}), -EINVAL);
    EXPECT(!ran);
}

#if !UNDER_SANITIZER /* whose runtimes need the calls that this takes away */
SINGLE_TEST(r1_run_without_memory_gives_errno)
{
    atomic_bool ran = false;
    fail_system_call(SYS_mmap, ENOMEM);
    EXPECT_EQ(cml_run(set_flag, &ran, &(cml_options){.workers = 1}), -ENOMEM);
    EXPECT(!ran);
}
#endif

enum { VISITORS = 64 };
static pthread_key_t visit_key;
static pid_t callers_os_thread;
static atomic_int live_os_threads;
static char *visitor_stacks[VISITORS];

static void note_os_thread_end(void *unused)
{
    (void)unused;
    usleep(2000); /* so that a run that does not join it returns first */
    live_os_threads--;
}

static int mark_os_thread(void *unused)
{
    (void)unused;
    if (os_thread_id() != callers_os_thread && !pthread_getspecific(visit_key)) {
        live_os_threads++;
        EXPECT_EQ(pthread_setspecific(visit_key, &visit_key), 0);
    }
    return CML_OK;
}

static int note_stack(void *slot)
{
    *(char **)slot = __builtin_frame_address(0);
    mark_os_thread(NULL);
    return cml_sleep(CML_US(200));
}

static int visit(void *slot)
{
    EXPECT_OK(note_stack(slot));
    if (((char **)slot - visitor_stacks) % 2)
        EXPECT_OK(cml_sync(cml_branch(note_stack, slot)));
    return cml_blocking(mark_os_thread, NULL);
}

static int spawn_visitors(cml_group *group, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < VISITORS; i++) {
        const cml_spawn_options options = {.group = group, .stack_size = i % 3 * (size_t)KIB(64)};
        EXPECT_OK(cml_spawn_with(&options, visit, &visitor_stacks[i]));
    }
    return CML_OK;
}

static int use_every_resource(void *unused)
{
    return cml_with_group(CML_TOGETHER, spawn_visitors, unused);
}

static bool is_mapped(char *address)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return msync(address - (uintptr_t)address % page, page, MS_ASYNC) == 0;
}

TEST(r1_no_os_thread_stack_or_descriptor_outlives_the_run)
{
    callers_os_thread = os_thread_id();
    EXPECT_EQ(pthread_key_create(&visit_key, note_os_thread_end), 0);
    const int descriptors = process_descriptor_count();
    EXPECT_OK(test_run(use_every_resource, NULL));
    EXPECT_EQ(live_os_threads, 0);
    for (size_t i = 0; i < VISITORS; i++)
        EXPECT(!is_mapped(visitor_stacks[i]));
    EXPECT_EQ(process_descriptor_count(), descriptors);
    /* The kernel lists a joined thread a moment longer, and ThreadSanitizer keeps some of its own. */
    while (!UNDER_TSAN && process_thread_count() > 1)
        usleep(1000);
}

static int leave_a_thread(void *ended)
{
    return cml_spawn(await_cancellation, ended);
}

TEST(r1_heap_is_flat_over_many_runs)
{
    enum { RUNS = 200 };
    for (int i = 0; i < RUNS; i++)
        EXPECT_OK(test_run(leave_a_thread, NULL));
    const int64_t before = process_heap_bytes();
    for (int i = 0; i < RUNS; i++)
        EXPECT_OK(test_run(leave_a_thread, NULL));
    EXPECT(process_heap_bytes() - before < KIB(32));
}

static int send_seven(void *channel)
{
    return cml_send((cml_chan(int))channel, 7);
}

static int give_received(void *channel)
{
    int value = 0;
    CML_TRY(cml_recv((cml_chan(int))channel, &value));
    return value;
}

static void *run_sender(void *channel)
{
    EXPECT_OK(test_run(send_seven, channel));
    return NULL;
}

TEST(r1_runs_overlap)
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    pthread_t other;
    EXPECT_EQ(pthread_create(&other, NULL, run_sender, channel), 0);
    EXPECT_EQ(test_run(give_received, channel), 7);
    EXPECT_EQ(pthread_join(other, NULL), 0);
    cml_release(channel);
}

static int nest(void *arg)
{
    const int depth = *(const int *)arg;
    return depth == 0 ? 0 : 1 + test_run(nest, &(int){depth - 1});
}

TEST(r1_runs_nest)
{
    EXPECT_EQ(test_run(nest, &(int){4}), 4);
}

static atomic_bool inner_began, outer_went_on;

static int hold_inner_worker(void *unused)
{
    (void)unused;
    inner_began = true;
    spin_until(&outer_went_on);
    return CML_OK;
}

static int go_on_beside_inner_run(void *unused)
{
    (void)unused;
    sleep_until(&inner_began);
    return set_flag(&outer_went_on);
}

GREEN_TEST(r1_nested_run_frees_its_callers_worker)
{
    EXPECT_OK(cml_spawn(go_on_beside_inner_run, NULL));
    EXPECT_OK(test_run(hold_inner_worker, NULL));
}

static int shut_down_outer_custodian(void *outer)
{
    EXPECT_OK(cml_at_shutdown(trace, "inner-hook"));
    cml_custodian_shutdown(outer);
    trace("inner-end");
    return CML_OK;
}

static int run_under_custodian(void *custodian)
{
    return test_run(shut_down_outer_custodian, custodian);
}

GREEN_TEST(r1_nested_root_custodian_is_a_child_of_the_callers)
{
    cml_custodian *outer = cml_custodian_new();
    EXPECT_OK(cml_with_custodian(outer, run_under_custodian, outer));
    EXPECT_TRACE("inner-hook inner-end");
    cml_release(outer);
}

static int add_hook(void *step)
{
    return cml_at_shutdown(trace, step);
}

GREEN_TEST(r1_nested_run_shuts_down_its_own_root_alone)
{
    EXPECT_OK(add_hook("outer"));
    EXPECT_OK(test_run(add_hook, "inner"));
    EXPECT_TRACE("inner");
}

static atomic_bool inner_ended;

static int give_nine_once_canceled(void *unused)
{
    (void)unused;
    inner_began = true;
    await_cancellation(&inner_ended);
    return 9;
}

static int run_until_canceled(void *unused)
{
    return test_run(give_nine_once_canceled, unused);
}

static int expect_nine_from_nested_run(void *unused)
{
    EXPECT_EQ(run_until_canceled(unused), 9);
    EXPECT(inner_ended);
    return CML_OK;
}

GREEN_TEST(r1_callers_cancellation_cancels_the_nested_main)
{
    cml_group *group = cml_group_new(CML_TOGETHER);
    EXPECT_OK(cml_group_spawn(group, expect_nine_from_nested_run, NULL));
    sleep_until(&inner_began);
    cml_group_cancel(group);
    EXPECT_OK(cml_group_wait(group));
    cml_release(group);
}

GREEN_TEST(r1_callers_limit_cancels_the_nested_main)
{
    EXPECT_EQ(call_with_short_limit(run_until_canceled, NULL, &inner_began), 9);
    EXPECT(inner_ended);
}

TEST(r1_outside_callers_limit_cancels_main)
{
    EXPECT_EQ(call_with_short_limit(run_until_canceled, NULL, &inner_began), 9);
    EXPECT(inner_ended);
}

enum { LEFTOVERS = 100 };
static atomic_bool leftovers_ended[LEFTOVERS];

static void expect_leftovers_ended(void *step)
{
    for (size_t i = 0; i < LEFTOVERS; i++)
        EXPECT(leftovers_ended[i]);
    trace(step);
}

static int leave_many_threads(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_at_shutdown(expect_leftovers_ended, "root"));
    cml_group *group = cml_group_new(CML_INDEPENDENT);
    for (size_t i = 0; i < LEFTOVERS; i++) {
        const cml_spawn_options options = {.group = i % 2 ? group : NULL, .pinned = i % 3 == 0};
        EXPECT_OK(cml_spawn_with(&options, await_cancellation, &leftovers_ended[i]));
        if (i == LEFTOVERS / 2)
            let_others_run(); /* so that some are parked and some have not started */
    }
    cml_release(group);
    return 5;
}

TEST(r2_leftover_threads_are_canceled_and_end_before_the_root_is_shut_down)
{
    EXPECT_EQ(test_run(leave_many_threads, NULL), 5);
    EXPECT_TRACE("root");
}

static int spawn_once_canceled(void *ended)
{
    await_cancellation(NULL);
    EXPECT_OK(leave_a_thread(ended));
    return CML_OK;
}

static int leave_a_spawner(void *ended)
{
    return cml_spawn(spawn_once_canceled, ended);
}

TEST(r2_thread_spawned_while_the_run_ends_is_canceled_too)
{
    atomic_bool ended = false;
    EXPECT_OK(test_run(leave_a_spawner, &ended));
    EXPECT(ended);
}

static int yield_until_canceled(void *began)
{
    set_flag(began);
    int status = CML_OK;
    while (status == CML_OK)
        status = cml_yield();
    EXPECT_EQ(status, CML_CANCELED);
    trace("canceled");
    return -EIO;
}

static int leave_a_busy_thread(void *began)
{
    EXPECT_OK(cml_spawn(yield_until_canceled, began));
    sleep_until(began);
    return CML_OK;
}

TEST(r2_thread_that_never_parks_is_canceled_and_its_result_ignored)
{
    atomic_bool began = false;
    EXPECT_OK(test_run(leave_a_busy_thread, &began));
    EXPECT_TRACE("canceled");
}
