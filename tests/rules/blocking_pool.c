/* The blocking pool: its cap, the withdrawal of queued calls (K1, K4), and its OS threads (R1, R3). */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

static atomic_bool is_holding, may_end, has_run;

static int run_with_cap(unsigned cap, cml_fn *fn, void *arg)
{
    return cml_run(fn, arg, &(cml_options){.workers = test_workers(), .blocking_threads = cap});
}

static int hold_place(void *unused)
{
    (void)unused;
    is_holding = true;
    while (!may_end)
        usleep(100);
    return CML_OK;
}

/* The argument points to the function that the pool is to call. */
static int call_on_pool(void *fn)
{
    return cml_blocking(*(cml_fn **)fn, &has_run);
}

static cml_group *spawn_calls(int count, cml_fn *fn)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < count; i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = sizeof fn}, call_on_pool, &fn));
    return group;
}

enum { CAP = 3, CALLS = 40 };

static atomic_int running, ended;

static int count_running(void *unused)
{
    EXPECT(++running <= CAP);
    hold_place(unused);
    running--;
    ended++;
    return CML_OK;
}

static int overfill_pool(void *unused)
{
    (void)unused;
    cml_group *group = spawn_calls(CALLS, count_running);
    while (running < CAP)
        EXPECT_OK(cml_sleep(CML_US(100)));
    let_others_run();
    may_end = true;
    return cml_group_wait(group);
}

TEST(r1_no_more_blocking_calls_run_than_the_cap_and_all_are_served)
{
    EXPECT_OK(run_with_cap(CAP, overfill_pool, NULL));
    EXPECT_EQ(ended, CALLS);
}

static int interrupt_queued_calls(void *unused)
{
    (void)unused;
    cml_group *holder = spawn_calls(1, hold_place);
    sleep_until(&is_holding);
    EXPECT_EQ(cml_within(CML_MS(2), call_on_pool, &(cml_fn *){set_flag}), CML_TIMEOUT);
    cml_group *queued = spawn_calls(CALLS, set_flag);
    let_others_run();
    cml_group_cancel(queued);
    EXPECT_OK(cml_group_wait(queued));
    may_end = true;
    EXPECT_OK(cml_group_wait(holder));
    return cml_blocking(set_flag, NULL);
}

TEST(k1_queued_blocking_call_is_withdrawn_by_a_limit_or_a_cancellation)
{
    EXPECT_OK(run_with_cap(1, interrupt_queued_calls, NULL));
    EXPECT(!has_run);
}

static int increment(void *count)
{
    ++*(int *)count;
    return 1;
}

static int call_to_increment(void *count)
{
    return cml_blocking(increment, count);
}

static int race_limits_with_starts(void *unused)
{
    (void)unused;
    for (int i = 0; i < 300; i++) {
        int count = 0;
        const int result = cml_within(CML_US(i % 100), call_to_increment, &count);
        EXPECT_EQ(result, count == 0 ? CML_TIMEOUT : 1);
    }
    return CML_OK;
}

static int race_side_by_side(cml_group *group, void *unused)
{
    for (int i = 0; i < 8; i++)
        CML_TRY(cml_group_spawn(group, race_limits_with_starts, unused));
    return CML_OK;
}

GREEN_TEST(k4_blocking_call_reports_a_limit_exactly_if_it_did_not_run)
{
    EXPECT_OK(cml_with_group(CML_TOGETHER, race_side_by_side, NULL));
}

static int call_after_limit(void *unused)
{
    (void)unused;
    usleep(2000);
    return cml_blocking(set_flag, &has_run);
}

static int expect_limit_noticed(void *unused)
{
    EXPECT_EQ(cml_within(CML_MS(1), call_after_limit, unused), CML_TIMEOUT);
    EXPECT(!has_run);
    return CML_OK;
}

TEST(k4_limit_is_noticed_before_each_blocking_call)
{
    EXPECT_OK(test_run(expect_limit_noticed, NULL));
    EXPECT_OK(expect_limit_noticed(NULL));
}

static cml_barrier *barrier;

static int meet_other_jobs(void *unused)
{
    (void)unused;
    const int status = cml_barrier_wait(barrier);
    return status < 0 ? status : CML_OK;
}

static int meet_in_nested_run(void *unused)
{
    return cml_run(meet_other_jobs, unused, &(cml_options){.workers = 1});
}

static int have_jobs_meet(void *fn)
{
    enum { JOBS = 8 };
    barrier = cml_own(cml_barrier_new(JOBS));
    return cml_group_wait(spawn_calls(JOBS, *(cml_fn **)fn));
}

TEST(r1_job_that_waits_inside_the_library_does_not_count_against_the_cap)
{
    EXPECT_OK(run_with_cap(1, have_jobs_meet, &(cml_fn *){meet_other_jobs}));
    EXPECT_OK(run_with_cap(1, have_jobs_meet, &(cml_fn *){meet_in_nested_run}));
}

static int overfill_after_waits(void *fn)
{
    CML_TRY(have_jobs_meet(fn));
    return overfill_pool(NULL);
}

TEST(r1_cap_holds_again_after_jobs_have_waited)
{
    EXPECT_OK(run_with_cap(CAP, overfill_after_waits, &(cml_fn *){meet_other_jobs}));
}

static int return_os_thread(void *unused)
{
    (void)unused;
    return os_thread_id();
}

GREEN_TEST(r1_trickle_of_blocking_calls_leaves_most_pool_threads_idle)
{
    EXPECT_OK(have_jobs_meet(&(cml_fn *){meet_other_jobs}));
    int changes = 0;
    for (int i = 0, previous = 0; i < 50; i++) {
        EXPECT_OK(cml_sleep(CML_MS(1)));
        const int os_thread = cml_blocking(return_os_thread, NULL);
        changes += os_thread != previous;
        previous = os_thread;
    }
    EXPECT(changes <= 10); /* each thread of the burst may be late to fall asleep once */
}

static int fork_dependent_child(void *unused)
{
    (void)unused;
    const pid_t child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGTERM, SIG_DFL);
    for (;;)
        pause();
}

static int outlast_idle_threads(void *unused)
{
    EXPECT(cml_blocking(return_os_thread, unused) > 0);
    const int os_threads = process_thread_count();
    EXPECT_OK(have_jobs_meet(&(cml_fn *){meet_other_jobs}));
    const pid_t child = cml_blocking(fork_dependent_child, unused);
    EXPECT(child > 0);
    while (process_thread_count() > os_threads)
        EXPECT_OK(cml_sleep(CML_MS(20)));
    EXPECT_OK(cml_sleep(CML_MS(100)));
    EXPECT_EQ(kill(child, SIGTERM), 0);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(WTERMSIG(status), SIGTERM);
    return CML_OK;
}

SINGLE_TEST(r1_idle_pool_threads_retire_unless_that_would_kill_a_child)
{
    EXPECT_OK(cml_run(outlast_idle_threads, NULL, &(cml_options){.workers = 1}));
}

static int deadlock_after_burst(void *fn)
{
    CML_TRY(have_jobs_meet(fn));
    return wait_for_ever(NULL);
}

TEST(r3_idle_pool_threads_hide_no_deadlock)
{
    EXPECT_EQ(test_run(deadlock_after_burst, &(cml_fn *){meet_other_jobs}), CML_DEADLOCK);
}

/* The leak checker calls clone too, with other flags than pthread_create's. */
static void refuse_os_threads(void)
{
    const uint32_t flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                           CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    fail_system_call(SYS_clone3, EAGAIN);
    fail_system_call_when(SYS_clone, 0, flags, EAGAIN);
    fail_system_call_when(SYS_clone, 0, flags | CLONE_DETACHED, EAGAIN); /* musl */
}

static int hold_place_then_receive(void *channel)
{
    hold_place(NULL);
    return receive_one(channel);
}

static int call_to_receive(void *channel)
{
    return cml_blocking(hold_place_then_receive, channel);
}

static int end_holding(void *unused)
{
    (void)unused;
    let_others_run();
    return set_flag(&may_end);
}

GREEN_TEST(m1_queued_call_fails_if_no_os_thread_can_be_made_and_no_job_is_running)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(call_to_receive, channel));
    sleep_until(&is_holding);
    refuse_os_threads();
    EXPECT_OK(cml_spawn(end_holding, NULL));
    EXPECT_EQ(cml_blocking(send_one, channel), -EAGAIN);
    EXPECT_OK(send_one(channel));
}

GREEN_TEST(m1_queued_call_waits_for_a_running_job_if_no_os_thread_can_be_made)
{
    spawn_calls(1, hold_place);
    sleep_until(&is_holding);
    refuse_os_threads();
    EXPECT_OK(cml_spawn(end_holding, NULL));
    EXPECT_OK(cml_blocking(set_flag, &has_run));
    EXPECT(has_run);
}
