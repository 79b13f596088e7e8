/* R6: spare workers. A thread that is left waiting behind a stuck worker makes these tests hang. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "sched/balance.h"
#include "sched/worker.h"
#include "support/harness.h"
#include "support/process.h"

enum { WORKERS = 2, CROWD = 12 };

static atomic_bool is_released;
static atomic_int holders;

static int run_on_two(cml_fn *fn, void *arg)
{
    is_released = false;
    holders = 0;
    return cml_run(fn, arg, &(cml_options){.workers = WORKERS});
}

static int hold_worker(void *unused)
{
    (void)unused;
    holders++;
    spin_until(&is_released);
    return CML_OK;
}

/* Returns on a spare, since a pinned thread then holds each regular worker. */
static void hold_regular_workers(void)
{
    for (int i = 0; i < WORKERS; i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, hold_worker, NULL));
    while (holders < WORKERS)
        EXPECT_OK(cml_sleep(CML_MS(1)));
}

static int call_on_spare(void *body)
{
    hold_regular_workers();
    (*(void (*const *)(void))body)();
    is_released = true;
    return CML_OK;
}

#define SPARE_TEST(name)                                                      \
    static void name##_body(void);                                            \
    SINGLE_TEST(name)                                                         \
    {                                                                         \
        EXPECT_OK(run_on_two(call_on_spare, &(void (*)(void)){name##_body})); \
    }                                                                         \
    static void name##_body(void)

SPARE_TEST(r6_timers_are_served_while_every_worker_computes)
{
    const cml_time began = cml_now();
    EXPECT_OK(cml_sleep(CML_US(100)));
    EXPECT_OK(cml_sleep(CML_MS(30)));
    EXPECT(cml_now() - began >= CML_US(30100));
}

static int write_later(void *writer)
{
    usleep(30000);
    return (int)write(cml_io_fd(writer), "x", 1);
}

static int write_from_pool(void *writer)
{
    return cml_blocking(write_later, writer);
}

SPARE_TEST(r6_descriptors_and_mail_are_served_while_every_worker_computes)
{
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    EXPECT_OK(cml_pipe(&reader, &writer));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, write_from_pool, cml_own(writer)));
    EXPECT_EQ(cml_read(cml_own(reader), &(char){0}, 1), 1);
    EXPECT_OK(cml_group_wait(group));
}

SPARE_TEST(r6_spares_have_the_signal_mask_of_the_run)
{
    sigset_t mask;
    EXPECT_EQ(pthread_sigmask(SIG_SETMASK, NULL, &mask), 0);
    EXPECT(!sigismember(&mask, SIGINT) && !sigismember(&mask, SIGSEGV));
}

SPARE_TEST(r6_no_thread_is_pinned_to_a_spare)
{
    static atomic_bool has_run;
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, set_flag, &has_run));
    EXPECT_OK(cml_sleep(CML_MS(50)));
    EXPECT(!has_run);
    is_released = true;
    sleep_until(&has_run);
}

typedef struct {
    cml_fn *fn;
    void *arg;
} Member;

static int spawn_crowd(cml_group *group, void *arg)
{
    const Member *member = arg;
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_group_spawn(group, member->fn, member->arg));
    return CML_OK;
}

static int run_crowd(void *member)
{
    return cml_with_group(CML_TOGETHER, spawn_crowd, member);
}

static int meet_in_libc(void *barrier)
{
    pthread_barrier_wait(barrier);
    return CML_OK;
}

static int run_meeting(void *unused)
{
    (void)unused;
    pthread_barrier_t barrier;
    EXPECT_EQ(pthread_barrier_init(&barrier, NULL, CROWD), 0);
    const int status = run_crowd(&(Member){meet_in_libc, &barrier});
    pthread_barrier_destroy(&barrier);
    return status;
}

SINGLE_TEST(r6_threads_that_block_in_libc_for_each_other_all_run)
{
    EXPECT_OK(run_on_two(run_meeting, NULL));
}

SINGLE_TEST(r6_a_default_run_on_one_core_has_spares)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    EXPECT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_OK(cml_run(run_meeting, NULL, NULL));
}

static int release(void *unused)
{
    (void)unused;
    while (holders < WORKERS + 1)
        spin_for(CML_US(10));
    is_released = true;
    return CML_OK;
}

static int spawn_spinners(cml_group *group, void *unused)
{
    (void)unused;
    for (int i = 0; i < WORKERS + 1; i++)
        EXPECT_OK(cml_group_spawn(group, hold_worker, NULL));
    return cml_group_spawn(group, release, NULL);
}

static int run_spinners(void *unused)
{
    return cml_with_group(CML_TOGETHER, spawn_spinners, unused);
}

SINGLE_TEST(r6_threads_that_spin_for_each_other_all_run)
{
    EXPECT_OK(run_on_two(run_spinners, NULL));
}

static atomic_int holders_before_last;

static int note_holders_and_release(void *unused)
{
    (void)unused;
    holders_before_last = holders;
    is_released = true;
    return CML_OK;
}

static int spawn_light_thread_last(void *unused)
{
    (void)unused;
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    const Worker *worker = this_host()->worker;
    const uint64_t turns_given = load_relaxed(&worker->turns_given);
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_group_spawn(group, hold_worker, NULL));
    EXPECT_OK(cml_group_spawn(group, note_holders_and_release, NULL));
    const bool has_gone_behind = load_relaxed(&worker->turns_given) != turns_given;
    EXPECT_OK(cml_group_wait(group));
    EXPECT(holders_before_last < CROWD - 1 || has_gone_behind);
    return CML_OK;
}

SINGLE_TEST(r6_thread_spawned_after_a_crowd_that_computes_does_not_wait_for_all_to_start)
{
    EXPECT_OK(run_on_two(spawn_light_thread_last, NULL));
}

SINGLE_TEST(r6_spare_for_urgent_threads_takes_the_slot_of_a_stuck_worker)
{
    static Worker workers[2];
    static Worker *_Atomic crew[2];
    Scheduler scheduler = {.workers = workers, .worker_count = 1, .crew = crew, .on_duty = 2};
    for (unsigned i = 0; i < 2; i++)
        EXPECT_OK(cml_worker_init(&scheduler, &workers[i], i, NULL));
    Host host = {.worker = &workers[1], .scheduler = &scheduler};
    cml_locker_init(&host.locker, UINT16_MAX);
    Task woken = {.kind = TASK_THREAD};
    ready_hand_off(&this_host()->locker, &workers[0].ready, &woken);
    workers[0].host = this_host();
    workers[1].duty = DUTY_URGENT;

    workers[0].pace = PACE_SLOW;
    EXPECT(!cml_steal(&host));
    workers[0].pace = PACE_STUCK;
    EXPECT(cml_steal(&host));
    EXPECT(ready_take(&host.locker, &workers[1].ready) == &woken);
}

enum { LINES = 2000, LINE = 100 };

static int print_lines(void *file)
{
    for (int i = 0; i < LINES; i++)
        EXPECT_EQ(fprintf(file, "%*d\n", LINE - 1, i), LINE);
    return fflush(file) == 0 ? CML_OK : -errno;
}

static int print_and_read(cml_group *group, void *unused)
{
    (void)unused;
    int fds[2];
    EXPECT_EQ(pipe(fds), 0);
    FILE *file = fdopen(fds[1], "w");
    for (int i = 0; i < WORKERS; i++)
        EXPECT_OK(cml_group_spawn(group, print_lines, file));
    EXPECT_OK(cml_sleep(CML_MS(20)));
    char bytes[4096];
    for (ssize_t left = WORKERS * LINES * LINE; left > 0;)
        left -= read(fds[0], bytes, sizeof bytes);
    EXPECT_OK(cml_group_wait(group));
    EXPECT_EQ(fclose(file) | close(fds[0]), 0);
    return CML_OK;
}

static int run_printers(void *unused)
{
    return cml_with_group(CML_TOGETHER, print_and_read, unused);
}

SINGLE_TEST(r6_threads_in_fprintf_on_a_full_pipe_stall_nobody)
{
    EXPECT_OK(run_on_two(run_printers, NULL));
}

static int doze_among_at_most(void *most)
{
    EXPECT(++holders <= *(const int *)most);
    usleep(20000);
    holders--;
    return CML_OK;
}

static void expect_at_once_at_most(int most, cml_options options)
{
    EXPECT_OK(cml_run(run_crowd, &(Member){doze_among_at_most, &most}, &options));
}

SINGLE_TEST(r6_spares_have_a_cap)
{
    expect_at_once_at_most(WORKERS + 1, (cml_options){.workers = WORKERS, .spare_workers = 1});
    EXPECT_EQ(cml_run(set_flag, NULL, &(cml_options){.spare_workers = 4097}), -EINVAL);
}

SINGLE_TEST(r6_runs_on_one_worker_and_runs_that_replay_have_no_spares)
{
    expect_at_once_at_most(1, (cml_options){.workers = 1});
    expect_at_once_at_most(WORKERS, (cml_options){.workers = WORKERS, .shuffled = true});
    expect_at_once_at_most(WORKERS, (cml_options){.workers = WORKERS, .virtual_time = true});
}

static int use_spares_and_wait_for_ever(void *unused)
{
    EXPECT_OK(run_meeting(unused));
    return wait_for_ever(unused);
}

SINGLE_TEST(r3_deadlock_is_reported_after_spares_have_worked)
{
    EXPECT_EQ(run_on_two(use_spares_and_wait_for_ever, NULL), CML_DEADLOCK);
}

static int await_the_end_of_spares(void *unused)
{
    const int before = process_thread_count();
    EXPECT_OK(run_meeting(unused));
    EXPECT(process_thread_count() >= before + CROWD - WORKERS);
    while (process_thread_count() > before)
        EXPECT_OK(cml_sleep(CML_MS(20)));
    return run_meeting(unused);
}

SINGLE_TEST(r6_spares_end_when_unused_and_come_again)
{
    EXPECT_OK(run_on_two(await_the_end_of_spares, NULL));
}
