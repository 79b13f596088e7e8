/* R6: turns that end by time, the order of urgent threads, sharing between busy workers, and the monitor's period. */
#include <unistd.h>

#include "sched/scheduler.h"
#include "support/harness.h"
#include "support/process.h"

static atomic_bool flag;

/* Returns the number of calls that the thread made before the flag was set, up to `most`. */
static int count_slow_calls(int most)
{
    cml_chan(int) empty = cml_own(cml_chan_new(int, 0));
    int calls = 0;
    for (; calls < most && !flag; calls++) {
        usleep(5000);
        EXPECT_EQ(cml_try_recv(empty, &(int){0}), CML_AGAIN);
    }
    return calls;
}

static int expect_turn_to_end(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_spawn(set_flag, &flag));
    EXPECT(count_slow_calls(CALLS_PER_TURN) < CALLS_PER_TURN - 10);
    return CML_OK;
}

SINGLE_TEST(r6_turn_of_slow_calls_ends_by_time)
{
    EXPECT_OK(cml_run(expect_turn_to_end, NULL, &(cml_options){.workers = 1}));
}

static int expect_turn_to_last(void *unused)
{
    (void)unused;
    flag = false;
    EXPECT_OK(cml_spawn(set_flag, &flag));
    EXPECT_EQ(count_slow_calls(5), 5);
    EXPECT(!flag);
    return CML_OK;
}

SINGLE_TEST(r6_runs_that_replay_count_calls_only)
{
    EXPECT_OK(cml_run(expect_turn_to_last, NULL, &(cml_options){.workers = 1, .seed = 1}));
    EXPECT_OK(cml_run(expect_turn_to_last, NULL, &(cml_options){.workers = 1, .virtual_time = true}));
}

static int call_slowly_until_interrupted(void *calls)
{
    for (;; ++*(int *)calls) {
        CML_TRY(cml_sync(cml_always()));
        usleep(5000);
    }
}

GREEN_TEST(k4_limit_around_slow_calls_is_noticed_by_time)
{
    int calls = 0;
    EXPECT_EQ(cml_within(CML_MS(1), call_slowly_until_interrupted, &calls), CML_TIMEOUT);
    EXPECT(calls < CALLS_PER_TURN - 10);
}

enum { JOBS = 200, SLEEPERS = 20 };

static int jobs_done;

static int do_job(void *unused)
{
    (void)unused;
    if (!flag)
        usleep(3000);
    jobs_done++;
    return CML_OK;
}

static int sleep_and_note(void *arg)
{
    EXPECT_OK(cml_sleep(CML_MS(1)));
    *(int *)arg = jobs_done;
    return CML_OK;
}

static int wake_beside_jobs(void *unused)
{
    (void)unused;
    int done_before[SLEEPERS];
    cml_group *sleepers = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < SLEEPERS; i++)
        EXPECT_OK(cml_group_spawn(sleepers, sleep_and_note, &done_before[i]));
    for (int i = 0; i < JOBS; i++)
        EXPECT_OK(cml_spawn(do_job, NULL));
    EXPECT_OK(cml_group_wait(sleepers));
    flag = true;
    /* They do not take turns with the jobs, one each. */
    EXPECT(done_before[SLEEPERS - 1] - done_before[0] < SLEEPERS - 1);
    return CML_OK;
}

SINGLE_TEST(r6_threads_that_timers_wake_go_ahead_of_long_jobs)
{
    EXPECT_OK(cml_run(wake_beside_jobs, NULL, &(cml_options){.workers = 1}));
}

/* Makes a call once the monitor has cut the turn short. */
static void overstay_turn(void)
{
    while (load_relaxed(&this_host()->turn_ends) != 0)
        usleep(200);
    EXPECT_OK(cml_sync(cml_always()));
}

static int wake_and_overstay(void *alarm)
{
    EXPECT_OK(cml_sync(cml_on_readable(*(const int *)alarm)));
    overstay_turn();
    EXPECT(jobs_done < JOBS);
    flag = true;
    overstay_turn();
    EXPECT_EQ(jobs_done, JOBS);
    return CML_OK;
}

static int alarm_writer;

static int sound_alarm_and_do_job(void *start)
{
    EXPECT_OK(cml_ivar_read((cml_ivar(int))start, &(int){0}));
    EXPECT_EQ(write(alarm_writer, "x", 1), 1);
    return do_job(NULL);
}

static int overstay_beside_jobs(cml_group *group, void *alarm)
{
    cml_ivar(int) start = cml_own(cml_ivar_new(int));
    EXPECT_OK(cml_group_spawn(group, wake_and_overstay, alarm));
    for (int i = 0; i < JOBS; i++)
        EXPECT_OK(cml_group_spawn(group, sound_alarm_and_do_job, start));
    EXPECT_OK(cml_yield());
    cml_ivar_put(start, 0);
    return cml_group_wait(group);
}

static int run_overstayer(void *alarm)
{
    return cml_with_group(CML_TOGETHER, overstay_beside_jobs, alarm);
}

SINGLE_TEST(r6_urgent_thread_stays_ahead_of_jobs_the_first_time_that_its_turn_is_cut_short)
{
    int fds[2];
    EXPECT_EQ(pipe(fds), 0);
    alarm_writer = fds[1];
    EXPECT_OK(cml_run(run_overstayer, &fds[0], &(cml_options){.workers = 1}));
    EXPECT_EQ(close(fds[0]) | close(fds[1]), 0);
}

SINGLE_TEST(r6_thieves_tell_urgent_threads_from_others)
{
    Locker *locker = &this_host()->locker;
    Ready ready;
    Task tasks[] = {{.kind = TASK_THREAD}, {.kind = TASK_THREAD}};
    List urgent;
    List others;
    cml_ready_init(locker, &ready);
    list_init(&urgent);
    list_init(&others);
    list_append(&urgent, &tasks[0].link);
    list_append(&others, &tasks[1].link);
    cml_ready_append(locker, &ready, &others);
    cml_ready_append_urgent(locker, &ready, &urgent);
    cml_ready_steal(locker, &ready, 2, false, &urgent, &others);
    EXPECT(urgent.next == &tasks[0].link && others.next == &tasks[1].link);
}

enum { YIELDERS = 9 };

static _Atomic pid_t second_worker;
static atomic_int visitors;

static int yield_until_shared(void *unused)
{
    (void)unused;
    for (bool has_visited = false; visitors < YIELDERS / 2;) {
        if (!has_visited && os_thread_id() == second_worker) {
            has_visited = true;
            visitors++;
        }
        EXPECT_OK(cml_yield());
    }
    return CML_OK;
}

/* Keeps the second worker from ever being idle. */
static int yield_on_second_worker(void *unused)
{
    (void)unused;
    second_worker = os_thread_id();
    flag = true;
    while (visitors < YIELDERS / 2)
        EXPECT_OK(cml_yield());
    return CML_OK;
}

static int crowd_first_worker(cml_group *group, void *unused)
{
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = group, .pinned = true}, yield_on_second_worker, unused));
    spin_until(&flag);
    for (int i = 1; i < YIELDERS; i++)
        EXPECT_OK(cml_group_spawn(group, yield_until_shared, unused));
    return CML_OK;
}

static int run_yielders(void *unused)
{
    return cml_with_group(CML_TOGETHER, crowd_first_worker, unused);
}

SINGLE_TEST(r6_busy_workers_even_out_their_queues)
{
    EXPECT_OK(cml_run(run_yielders, NULL, &(cml_options){.workers = 2}));
}

/* This reads the monitor's plan, not how long it takes: a slow machine only brings the next look closer. */
GREEN_TEST(r6_monitor_of_a_busy_run_plans_to_look_within_a_millisecond)
{
    cml_time nearest = CML_FOREVER;
    cml_time seen = 0;
    for (int looks = 0; looks < 5;) {
        const cml_time planned = load_relaxed(&this_host()->scheduler->monitor_looks_at);
        if (planned != seen && planned != 0) {
            nearest = MIN_OF(nearest, planned - cml_now());
            looks++;
        }
        seen = planned;
        EXPECT_OK(cml_yield());
    }
    EXPECT(nearest <= CML_MS(1));
}

/* Returns how long after its deadline a timer lets an idle worker sleep. */
static cml_time slack_of(cml_time duration)
{
    static Wheel wheel;
    Host host = {.wheel = &wheel};
    cml_locker_init(&host.locker, UINT16_MAX);
    cml_wheel_init(&host.locker, &wheel, NULL, true);
    Timer timer = {.deadline = CML_FOREVER, .duration = duration};
    if (!timer_may_be_unstamped(&host, duration))
        timer = (Timer){.deadline = cml_now() + duration};
    timer_arm(&host, &timer);
    cml_wheel_stamp(&host.locker, &wheel);
    const cml_time slack = wheel_wake_time(&wheel) - timer.deadline;
    EXPECT(timer_disarm(&host.locker, &timer));
    return slack;
}

SINGLE_TEST(e8_only_long_timers_have_slack_and_at_most_a_millisecond)
{
    EXPECT(slack_of(CML_MS(9)) >= 0 && slack_of(CML_MS(9)) < CML_US(20));
    EXPECT(slack_of(CML_MS(10)) > CML_US(500));
    EXPECT(slack_of(CML_SECONDS(100)) < CML_MS(1));
}
