/* M2 where each guard costs mappings: threads beyond the budget share movable guards, and the program keeps its part.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/resources.h"
#include "support/channels.h"
#include "support/stacks.h"

#if !UNDER_TSAN /* whose runtime needs mappings for each thread */
enum {
    PROGRAMS_MAPPINGS = 4000,
    CROWD = 1000,      /* more than the fixed and the movable guards of a process that is short of mappings */
    DESCENT_KIB = 300, /* reaches into the guard of a stack of the default size, and no further */
};

/* Protects every other page of a new region. */
static void add_mappings(size_t count)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *region = mmap(NULL, (count + 1) * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(region != MAP_FAILED);
    for (size_t i = 1; i < count; i += 2)
        EXPECT_EQ(mprotect(region + i * page, page, PROT_READ), 0);
}

/* Leaves the library no budget beyond its first few fixed guards. */
static void run_short_of_mappings(void)
{
    force_older_guards();
    add_mappings(cml_process_mapping_limit() - cml_process_mappings() - 7000);
}

static atomic_long arrived;

static int wait_at_gate(void *gate)
{
    arrived++;
    return cml_ivar_read((cml_ivar(int))gate, NULL);
}

/* Parks so many threads until the returned gate opens, or the run ends. */
static void *park_crowd(long count, size_t stack_size)
{
    cml_ivar(int) gate = cml_own(cml_ivar_new(int));
    const long goal = arrived + count;
    for (long i = 0; i < count; i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.stack_size = stack_size}, wait_at_gate, gate));
    while (arrived < goal)
        let_others_run();
    return gate;
}

static int overflow(void *unused)
{
    (void)unused;
    return use_stack(&(size_t){KIB(DESCENT_KIB)});
}

static int spawn_crowd_and_move(void *unused)
{
    (void)unused;
    park_crowd(CROWD, 0);
    if (test_workers() > 1)
        change_worker();
    return CML_OK;
}

/* The crowd takes the guards of all the caller's stacks while the caller is parked. */
static void lose_guards(void)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, spawn_crowd_and_move, NULL));
    EXPECT_OK(cml_group_wait(group));
}

static int overflow_after_parking(void *unused)
{
    lose_guards();
    return overflow(unused);
}

static int overflow_in_new_branch(void *unused)
{
    return (int)cml_sync(cml_branch(overflow, unused));
}

static int overflow_in_winning_branch(void *unused)
{
    return (int)cml_sync(cml_branch(overflow_after_parking, unused));
}

static int lose_then_overflow(void *unused)
{
    EXPECT_EQ(cml_sync(cml_never()), CML_CANCELED);
    return overflow(unused);
}

static int win_after_parking(void *unused)
{
    (void)unused;
    lose_guards();
    return CML_OK;
}

static int overflow_in_losing_branch(void *unused)
{
    return (int)cml_choose(cml_branch(lose_then_overflow, unused), cml_branch(win_after_parking, unused)).result;
}

static int overflow_after_a_branch_parked(void *unused)
{
    EXPECT_OK(cml_sync(cml_branch(win_after_parking, unused)));
    return overflow(unused);
}

static cml_fn *overflowing_fn;
static long crowd_size = CROWD;

static int overflow_in_late_thread(void *unused)
{
    park_crowd(crowd_size, 0);
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.name = "digger", .group = group}, overflowing_fn, unused));
    return cml_group_wait(group);
}

static void run_late_thread(void)
{
    EXPECT_OK(test_run(overflow_in_late_thread, NULL));
}

static void expect_report_from_late_thread(cml_fn *fn)
{
    overflowing_fn = fn;
    EXPECT_CONTAINS(stderr_of_crash(run_late_thread, SIGABRT), "stack overflow in thread \"digger\"");
}

TEST(m2_overflow_beyond_the_budget_is_reported)
{
    run_short_of_mappings();
    expect_report_from_late_thread(overflow);
    expect_report_from_late_thread(overflow_after_parking);
    expect_report_from_late_thread(overflow_after_a_branch_parked);
}

TEST(m2_overflow_in_a_branch_beyond_the_budget_is_reported)
{
    run_short_of_mappings();
    expect_report_from_late_thread(overflow_in_new_branch);
    expect_report_from_late_thread(overflow_in_winning_branch);
    expect_report_from_late_thread(overflow_in_losing_branch);
}

static int overflow_in_late_branch(void *unused)
{
    park_crowd(CROWD, 0);
    return overflow_in_winning_branch(unused);
}

static void run_late_branch(void)
{
    EXPECT_OK(test_run(overflow_in_late_branch, NULL));
}

static void *choose_outside(void *unused)
{
    overflow_in_new_branch(unused);
    return NULL;
}

static int overflow_in_late_outside_thread(void *unused)
{
    park_crowd(CROWD, 0);
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, choose_outside, unused), 0);
    return pthread_join(thread, NULL);
}

static void run_late_outside_thread(void)
{
    EXPECT_OK(test_run(overflow_in_late_outside_thread, NULL));
}

TEST(m2_early_and_outside_threads_get_guarded_branches_beyond_the_budget)
{
    run_short_of_mappings();
    EXPECT_CONTAINS(stderr_of_crash(run_late_branch, SIGABRT), "stack overflow in thread \"main\"");
    EXPECT_CONTAINS(stderr_of_crash(run_late_outside_thread, SIGABRT), "stack overflow in outside thread");
}

static int hold_worker_then_overflow(void *unused)
{
    const long goal = arrived + CROWD;
    EXPECT_OK(cml_spawn(spawn_crowd_and_move, unused));
    while (arrived < goal)
        usleep(1000);
    return overflow(unused);
}

TEST(m2_running_thread_keeps_its_movable_guard)
{
    run_short_of_mappings();
    if (test_workers() > 1)
        expect_report_from_late_thread(hold_worker_then_overflow);
    else
        expect_report_from_late_thread(overflow);
}

static int pass_on_in_branches(void *channel)
{
    for (int i = 0; i < 3; i++) {
        const cml_choice choice = cml_choose(cml_branch(send_one, channel), cml_branch(receive_one, channel));
        EXPECT(choice.result >= 0 || choice.result == CML_CANCELED);
        arrived += choice.result >= 0;
    }
    return CML_OK;
}

static int churn(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    park_crowd(CROWD / 2, 0);
    const long goal = arrived + 3L * CROWD - 3; /* the last thread may find no partner */
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_spawn(pass_on_in_branches, channel));
    while (arrived < goal)
        let_others_run();
    return CML_OK;
}

TEST(m2_threads_beyond_the_budget_choose_and_end_as_others_do)
{
    run_short_of_mappings();
    EXPECT_OK(test_run(churn, NULL));
    EXPECT_OK(test_run(churn, NULL));
}

#if !UNDER_SANITIZER /* whose runtimes abort where they cannot map more */
static int park_two_sizes(void *unused)
{
    (void)unused;
    park_crowd(20000, 0);
    park_crowd(20000, KIB(64));
    return CML_OK;
}

static int park_in_two_runs_and_map(void *unused)
{
    EXPECT_OK(park_two_sizes(unused));
    add_mappings(PROGRAMS_MAPPINGS);
    return cml_run(park_two_sizes, unused, &(cml_options){.workers = 1});
}

SINGLE_TEST(m2_runs_and_sizes_share_a_budget_that_leaves_the_program_its_mappings)
{
    force_older_guards();
    const size_t before = cml_process_mappings();
    EXPECT_OK(cml_run(park_in_two_runs_and_map, NULL, &(cml_options){.workers = 1}));
    EXPECT(cml_process_mappings() < before + PROGRAMS_MAPPINGS + 100);
}

static int overflow_behind_a_crowd(void *unused)
{
    park_crowd(CROWD, 0);
    return overflow(unused);
}

/* On several workers each move of a guard interrupts other cores, which takes an emulator very long. */
static void run_huge_crowd(void)
{
    crowd_size = 200000;
    overflowing_fn = overflow_behind_a_crowd;
    EXPECT_OK(cml_run(overflow_in_late_thread, NULL, &(cml_options){.workers = 1}));
}

SINGLE_TEST(m2_overflow_among_200000_threads_is_reported_with_older_guards)
{
    force_older_guards();
    EXPECT_CONTAINS(stderr_of_crash(run_huge_crowd, SIGABRT), "stack overflow in thread \"digger\"");
}
#endif
#endif

static void run_overflowing_main(void)
{
    EXPECT_OK(test_run(use_stack, &(size_t){MIB(1)}));
}

TEST(m2_overflow_hits_the_older_guards_too)
{
    force_older_guards();
    EXPECT_CONTAINS(stderr_of_crash(run_overflowing_main, SIGABRT), "stack overflow in thread \"main\"");
}
