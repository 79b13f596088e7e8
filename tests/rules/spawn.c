/* R5: a spawned function runs once and inherits only the custodian; and the options of a spawn. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "support/channels.h"
#include "support/process.h"

enum { THREADS = 2000 };
static atomic_int run_counts[THREADS];

static int count_and_free(void *index)
{
    run_counts[*(const size_t *)index]++;
    free(index);
    return CML_OK;
}

static int spawn_counters(void *group)
{
    for (size_t i = 0; i < THREADS; i++) {
        size_t *index = malloc(sizeof *index);
        EXPECT(index != NULL);
        *index = i;
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = group}, count_and_free, index));
    }
    return CML_OK;
}

static void expect_each_ran_once(void)
{
    for (size_t i = 0; i < THREADS; i++)
        EXPECT_EQ(run_counts[i], 1);
}

TEST(r5_runs_exactly_once_though_main_returns_at_once)
{
    EXPECT_OK(test_run(spawn_counters, NULL));
    expect_each_ran_once();
}

static int cancel_then_spawn(cml_group *group, void *unused)
{
    (void)unused;
    cml_group_cancel(group);
    return spawn_counters(group);
}

GREEN_TEST(r5_runs_exactly_once_though_canceled_before_it_starts)
{
    EXPECT_OK(cml_with_group(CML_TOGETHER, cancel_then_spawn, NULL));
    expect_each_ran_once();
}

static atomic_bool child_done;

static int add_hook(void *done)
{
    EXPECT_OK(cml_at_shutdown(trace, "child"));
    return set_flag(done);
}

static int spawn_child(void *fn)
{
    return cml_spawn(*(cml_fn **)fn, &child_done);
}

GREEN_TEST(r5_inherits_the_current_custodian)
{
    cml_custodian *custodian = cml_own(cml_custodian_new());
    EXPECT_OK(cml_with_custodian(custodian, spawn_child, &(cml_fn *){add_hook}));
    sleep_until(&child_done);
    EXPECT_TRACE("");
    cml_custodian_shutdown(custodian);
    EXPECT_TRACE("child");
}

GREEN_TEST(r5_inherits_no_limit)
{
    EXPECT_OK(call_interrupted(CML_TIMEOUT, spawn_child, &(cml_fn *){sleep_undisturbed}));
    sleep_until(&child_done);
}

GREEN_TEST(r5_inherits_no_group_or_cancellation)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, spawn_child, &(cml_fn *){sleep_undisturbed}));
    sleep_until(&child_done);
}

static int spawn_member(void *group)
{
    return cml_group_spawn(group, await_cancellation, &child_done);
}

GREEN_TEST(r5_inherits_no_shield)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_shielded(spawn_member, group));
    cml_group_cancel(group);
    sleep_until(&child_done);
}

static atomic_bool choice_over;

static int outlast_the_choice(void *done)
{
    cml_nack *nack = cml_nack_new();
    EXPECT_OK(cml_sync(cml_always()));
    sleep_until(&choice_over);
    EXPECT_EQ(cml_try_choose(cml_on_nack(nack)).result, CML_AGAIN);
    cml_release(nack);
    return sleep_undisturbed(done);
}

static int spawn_and_lose(void *unused)
{
    EXPECT_OK(cml_spawn(outlast_the_choice, &child_done));
    EXPECT_OK(cml_yield());
    return await_cancellation(unused);
}

GREEN_TEST(r5_inherits_no_choice)
{
    EXPECT_EQ(cml_choose(cml_branch(spawn_and_lose, NULL), cml_after(CML_MS(2))).index, 1);
    choice_over = true;
    sleep_until(&child_done);
}

static atomic_bool original_overwritten;
static size_t copy_size;

static unsigned char pattern_at(size_t offset)
{
    return (unsigned char)(offset % 251 + 1);
}

static int check_copy(void *arg)
{
    unsigned char *copy = arg;
    sleep_until(&original_overwritten);
    for (size_t i = 0; i < copy_size; i++)
        EXPECT_EQ(copy[i], pattern_at(i));
    memset(copy, 0, copy_size); /* all of it is the thread's to write */
    return cml_yield();
}

static int spawn_copies(cml_group *group, void *arg)
{
    unsigned char *original = arg;
    for (size_t i = 0; i < copy_size; i++)
        original[i] = pattern_at(i);
    const cml_spawn_options options = {.name = "beside the copy", .group = group, .copy = copy_size};
    for (int i = 0; i < 3; i++)
        EXPECT_OK(cml_spawn_with(&options, check_copy, original));
    memset(original, 0, copy_size);
    return set_flag(&original_overwritten);
}

GREEN_TEST(r5_copy_of_any_size_is_the_threads_own)
{
    static unsigned char original[MIB(1)]; /* more than a stack holds */
    for (size_t power = 2; power < sizeof original; power *= 2) {
        for (copy_size = power - 1; copy_size <= power + 1; copy_size++) {
            original_overwritten = false;
            EXPECT_OK(cml_with_group(CML_TOGETHER, spawn_copies, original));
        }
    }
}

static int check_alignment(void *copy)
{
    const size_t alignment = *(const size_t *)copy;
    EXPECT_EQ((uintptr_t)copy % alignment, 0);
    return CML_OK;
}

GREEN_TEST(r5_copy_is_aligned_for_its_type)
{
    const struct {
        alignas(max_align_t) size_t alignment;
    } ordinary = {alignof(max_align_t)};
    const struct {
        alignas(64) size_t alignment;
    } cache_line = {.alignment = 64};
    const struct {
        alignas(64) size_t alignment;
        char more[5000];
    } large = {.alignment = 64};
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < 20; i++) {
        EXPECT_OK(cml_spawn_copy(check_alignment, &large));
        EXPECT_OK(cml_spawn_copy(check_alignment, &ordinary));
        EXPECT_OK(cml_spawn_copy(check_alignment, &cache_line));
        EXPECT_OK(cml_group_spawn_copy(group, check_alignment, &cache_line));
        const cml_spawn_options named = {.name = &"a name of any length"[i], .copy = sizeof cache_line};
        EXPECT_OK(cml_spawn_with(&named, check_alignment, &cache_line));
    }
}

static int never_runs(void *unused)
{
    (void)unused;
    cml_fail("a refused thread ran");
}

GREEN_TEST(r5_refused_spawn_runs_nothing_and_joins_no_group)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_EQ(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = SIZE_MAX}, never_runs, ""), -EINVAL);
    EXPECT_EQ(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = 1}, never_runs, NULL), -EINVAL);
    EXPECT_EQ(cml_spawn_with(&(cml_spawn_options){.group = group, .stack_size = SIZE_MAX}, never_runs, NULL), -EINVAL);
    EXPECT_OK(cml_group_wait(group));
}

static int work_briefly(void *unused)
{
    (void)unused;
    spin_for(CML_MS(2)); /* long enough for an idle worker to take what waits behind it */
    return CML_OK;
}

static int send_then_work(void *channel)
{
    EXPECT_OK(cml_send((cml_chan(int))channel, 1));
    return work_briefly(NULL);
}

static int wait_in_every_way(void *arg)
{
    const pid_t home = *(const pid_t *)arg;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(send_then_work, channel));
    EXPECT_OK(cml_recv(channel, NULL));
    EXPECT_EQ(os_thread_id(), home);
    EXPECT_OK(cml_spawn(work_briefly, NULL));
    EXPECT_OK(cml_yield());
    EXPECT_EQ(os_thread_id(), home);
    EXPECT_OK(cml_spawn(work_briefly, NULL));
    EXPECT_OK(cml_sleep(CML_US(100)));
    EXPECT_EQ(os_thread_id(), home);
    EXPECT_OK(cml_blocking(set_flag, NULL));
    EXPECT_EQ(os_thread_id(), home);
    return CML_OK;
}

static int stay_home(void *rounds_done)
{
    pid_t home = os_thread_id();
    for (int round = 0; round < 3; round++) {
        EXPECT_OK(wait_in_every_way(&home));
        EXPECT_OK(cml_sync(cml_branch(wait_in_every_way, &home)));
    }
    set_flag(rounds_done);
    await_cancellation(NULL);
    EXPECT_EQ(os_thread_id(), home);
    return CML_OK;
}

GREEN_TEST(r5_pinned_thread_stays_on_one_os_thread)
{
    static atomic_bool rounds_done[4];
    for (int i = 0; i < COUNT_OF(rounds_done); i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, stay_home, &rounds_done[i]));
    for (int i = 0; i < COUNT_OF(rounds_done); i++)
        sleep_until(&rounds_done[i]);
}

static int move_away(void *done)
{
    change_worker();
    return set_flag(done);
}

static int spawn_from_pinned_thread(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, spawn_child, &(cml_fn *){move_away}));
    sleep_until(&child_done);
    return CML_OK;
}

SINGLE_TEST(r5_inherits_no_pin)
{
    EXPECT_OK(cml_run(spawn_from_pinned_thread, NULL, &(cml_options){.workers = 2}));
}
