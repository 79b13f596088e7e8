/* R8 and R9: runs in the background, and the names of OS threads. */
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

static cml_runtime *start_with(cml_options options)
{
    cml_runtime *runtime = NULL;
    options.workers = options.workers > 0 ? options.workers : test_workers();
    EXPECT_OK(cml_runtime_start(&runtime, &options));
    return runtime;
}

static cml_runtime *start(void)
{
    return start_with((cml_options){0});
}

static int spawn_into(cml_runtime *runtime, cml_fn *fn, void *arg)
{
    return cml_spawn_with(&(cml_spawn_options){.runtime = runtime}, fn, arg);
}

static void call_in(cml_spawn_options options, cml_fn *fn, void *arg)
{
    cml_thread *thread = NULL;
    int result = -1;
    EXPECT_OK(cml_thread_start(&thread, &options, fn, arg));
    EXPECT_OK(cml_join(thread, &result));
    EXPECT_OK(result);
    cml_release(thread);
}

TEST(r8_a_stop_cancels_the_threads_and_leaves_nothing_behind)
{
    const int descriptors = process_descriptor_count();
    cml_runtime *runtime = start();
    atomic_bool ended = false;
    EXPECT_OK(spawn_into(runtime, await_cancellation, &ended));
    EXPECT_OK(cml_runtime_stop(runtime));
    EXPECT(ended);
    EXPECT_EQ(process_descriptor_count(), descriptors);
    EXPECT_EQ(spawn_into(runtime, fail_with, "it ran"), CML_CLOSED);
    EXPECT_EQ(cml_runtime_stop(runtime), CML_CLOSED);
}

TEST(r8_a_spent_handle_never_names_a_later_runtime)
{
    cml_runtime *first = start();
    EXPECT_OK(cml_runtime_stop(first));
    cml_runtime *second = start();
    EXPECT_EQ(spawn_into(first, fail_with, "it ran"), CML_CLOSED);
    EXPECT_OK(cml_runtime_stop(second));
}

SINGLE_TEST(m1_a_runtime_refuses_bad_input)
{
    cml_runtime *runtime = start_with((cml_options){.workers = 1});
    cml_runtime *other = runtime;
    EXPECT_EQ(cml_runtime_start(NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_runtime_start(&other, &(cml_options){.workers = 5000}), -EINVAL);
    EXPECT(other == NULL);
    EXPECT_EQ(cml_runtime_stop(NULL), -EINVAL);
    EXPECT_EQ(spawn_into(runtime, NULL, NULL), -EINVAL);
    EXPECT_OK(cml_runtime_stop(runtime));
}

typedef struct {
    char text[200];
} Letter;

static int read_letter(void *arg)
{
    const Letter *letter = arg;
    EXPECT_CONTAINS(letter->text, "hello");
    const pid_t home = os_thread_id();
    for (int i = 0; i < 20; i++) {
        CML_TRY(cml_sleep(CML_US(10)));
        EXPECT_EQ(os_thread_id(), home);
    }
    cml_counters counters;
    EXPECT_OK(cml_read_counters(&counters));
    EXPECT_EQ(counters.spawns, 2);
    return CML_OK;
}

TEST(r8_a_spawn_from_outside_keeps_its_options)
{
    const cml_options kinds[] = {{0}, {.shuffled = true}, {.virtual_time = true}, {.isolated = true}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        cml_runtime *runtime = start_with(kinds[i]);
        Letter letter = {"hello"};
        call_in((cml_spawn_options){.runtime = runtime, .copy = sizeof letter, .pinned = true, .stack_size = 1 << 20},
                read_letter, &letter);
        EXPECT_OK(cml_runtime_stop(runtime));
    }
}

TEST(r8_a_stop_reports_the_first_failure)
{
    cml_runtime *runtime = start();
    stderr_capture_begin();
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = runtime, .name = "clerk"}, fail_with, "on purpose"));
    call_in((cml_spawn_options){.runtime = runtime}, sleep_undisturbed, NULL);
    EXPECT_EQ(cml_runtime_stop(runtime), CML_FAILED);
    EXPECT_CONTAINS(stderr_capture_end(), "on purpose");
    EXPECT_CONTAINS(cml_run_error(), "\"clerk\" (spawned at ");
    EXPECT_CONTAINS(cml_run_error(), "on purpose");
}

static int leave_hook(void *step)
{
    return cml_at_shutdown(trace, step);
}

static int leave_hook_in_runtime(void *runtime)
{
    call_in((cml_spawn_options){.runtime = runtime}, leave_hook, "root");
    return CML_OK;
}

static int do_so_contained(void *runtime)
{
    return cml_contained(leave_hook_in_runtime, runtime);
}

TEST(r8_a_thread_spawned_into_a_runtime_has_its_root_custodian)
{
    cml_runtime *runtime = start();
    call_in((cml_spawn_options){.runtime = runtime}, do_so_contained, runtime);
    EXPECT_OK(test_run(do_so_contained, runtime));
    trace("stop");
    EXPECT_OK(cml_runtime_stop(runtime));
    EXPECT_TRACE("stop root root");
}

GREEN_TEST(r8_a_group_may_have_members_in_a_runtime)
{
    cml_runtime *runtime = start();
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    atomic_bool ended = false;
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = runtime, .group = group}, await_cancellation, &ended));
    cml_group_cancel(group);
    EXPECT_OK(cml_group_wait(group));
    EXPECT(ended);
    EXPECT_OK(cml_runtime_stop(runtime));
}

static int stop(void *runtime)
{
    return cml_runtime_stop(runtime);
}

GREEN_TEST(r8_a_canceled_caller_of_stop_still_waits)
{
    cml_runtime *runtime = start();
    atomic_bool ended = false;
    EXPECT_OK(spawn_into(runtime, await_cancellation, &ended));
    EXPECT_OK(call_interrupted(CML_CANCELED, stop, runtime));
    EXPECT(ended);
}

static int stop_from_nested_run(void *runtime)
{
    EXPECT_EQ(cml_runtime_stop(runtime), -EDEADLK);
    return CML_OK;
}

static int stop_in_every_way(void *runtime)
{
    EXPECT_EQ(cml_blocking(stop, runtime), -EDEADLK);
    EXPECT_OK(cml_run(stop_from_nested_run, runtime, NULL));
    EXPECT_EQ(cml_runtime_stop(runtime), -EDEADLK);
    EXPECT_EQ(spawn_into(runtime, fail_with, "it ran"), CML_CLOSED);
    return CML_OK;
}

static int stop_from_inside(void *runtime)
{
    EXPECT_OK(cml_shielded(stop_in_every_way, runtime));
    EXPECT_EQ(cml_sync(cml_never()), CML_CANCELED);
    return CML_OK;
}

TEST(r8_a_stop_from_inside_begins_the_ending)
{
    cml_runtime *runtime = start();
    call_in((cml_spawn_options){.runtime = runtime}, stop_from_inside, runtime);
    EXPECT_OK(cml_runtime_stop(runtime));
}

static int stop_once_canceled(void *runtime)
{
    EXPECT_EQ(cml_sync(cml_never()), CML_CANCELED);
    EXPECT_EQ(cml_runtime_stop(runtime), -EDEADLK);
    return CML_OK;
}

TEST(r8_two_runtimes_that_stop_each_other_do_not_hang)
{
    cml_runtime *first = start();
    cml_runtime *second = start();
    EXPECT_OK(spawn_into(second, stop_once_canceled, first));
    call_in((cml_spawn_options){.runtime = first}, stop, second);
    EXPECT_OK(cml_runtime_stop(first));
}

static int wait_shielded(void *unused)
{
    return cml_shielded(wait_for_ever, unused);
}

TEST(k2_a_stop_ends_threads_that_are_stuck_in_shields)
{
    cml_runtime *runtime = start();
    EXPECT_OK(spawn_into(runtime, wait_shielded, NULL));
    EXPECT_OK(cml_runtime_stop(runtime));
}

enum { SPAWNERS = 3, MOST_SPAWNS = 300 };

typedef struct {
    cml_runtime *runtime;
    atomic_int accepted, started, stops;
} Race;

static int count_start(void *race)
{
    ((Race *)race)->started++;
    return CML_OK;
}

static void *spawn_and_stop(void *arg)
{
    Race *race = arg;
    for (int i = 0; i < MOST_SPAWNS; i++) {
        const cml_spawn_options options = {.runtime = race->runtime, .pinned = i % 5 == 0};
        const int status = cml_spawn_with(&options, count_start, race);
        EXPECT(status == CML_OK || status == CML_CLOSED);
        race->accepted += status == CML_OK;
    }
    const int status = cml_runtime_stop(race->runtime);
    EXPECT(status == CML_OK || status == CML_CLOSED);
    race->stops += status == CML_OK;
    return NULL;
}

TEST(r8_a_spawn_that_races_with_a_stop_runs_once_or_is_refused)
{
    for (int round = 0; round < (UNDER_TSAN ? 3 : 20); round++) {
        Race race = {.runtime = start()};
        pthread_t spawners[SPAWNERS];
        for (int i = 0; i < SPAWNERS; i++)
            EXPECT_EQ(pthread_create(&spawners[i], NULL, spawn_and_stop, &race), 0);
        for (int i = 0; i < SPAWNERS; i++)
            EXPECT_EQ(pthread_join(spawners[i], NULL), 0);
        EXPECT_EQ(race.stops, 1);
        EXPECT_EQ(race.started, race.accepted);
    }
}

TEST(r8_an_idle_runtime_sleeps_and_is_not_deadlocked)
{
    cml_runtime *runtime = start_with((cml_options){.isolated = true});
    cml_chan(int) channel = cml_chan_new(int, 0);
    EXPECT_OK(spawn_into(runtime, receive_one, channel));
    /* Its OS threads settle at their own pace. The test's time limit catches a runtime that never does. */
    for (int64_t sleeps = INT64_MAX; sleeps > 1 + UNDER_TSAN * 2;) {
        sleeps = -process_sleep_count();
        usleep(100000);
        sleeps += process_sleep_count();
    }
    EXPECT_OK(cml_send(channel, 1));
    EXPECT_OK(cml_runtime_stop(runtime));
    cml_release(channel);
}

TEST(r3_an_idle_runtime_does_not_hide_the_deadlock_of_another_run)
{
    cml_runtime *runtime = start();
    cml_chan(int) channel = cml_chan_new(int, 0);
    EXPECT_OK(spawn_into(runtime, receive_one, channel));
    EXPECT_EQ(test_run(wait_for_ever, NULL), CML_DEADLOCK);
    EXPECT_OK(cml_send(channel, 1));
    EXPECT_OK(cml_runtime_stop(runtime));
    cml_release(channel);
}

static int expect_name(void *expected)
{
    char name[16] = "";
    EXPECT_EQ(prctl(PR_GET_NAME, name), 0);
    ck_assert_str_eq(name, expected);
    return CML_OK;
}

static int count_named(const char *wanted)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    EXPECT(tasks != NULL);
    for (const struct dirent *task = NULL; (task = readdir(tasks));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(text, "re");
        if (file) {
            count += fscanf(file, "%15s", text) == 1 && strcmp(text, wanted) == 0;
            fclose(file);
        }
    }
    closedir(tasks);
    return count;
}

static void await_named(const char *name, int count)
{
    while (count_named(name) < count)
        usleep(1000);
}

static int hold_worker(void *released)
{
    while (!*(atomic_bool *)released)
        usleep(1000);
    return CML_OK;
}

static int expect_pool_name(void *unused)
{
    (void)unused;
    return cml_blocking(expect_name, "cml-blocking");
}

SINGLE_TEST(r9_only_the_librarys_own_os_threads_get_names)
{
    EXPECT_EQ(prctl(PR_SET_NAME, "mine"), 0);
    EXPECT_OK(cml_run(expect_name, "mine", &(cml_options){.workers = 1}));
    cml_runtime *runtime = start_with((cml_options){.workers = 2});
    await_named("cml-worker", 2);
    await_named("cml-monitor", 1);
    call_in((cml_spawn_options){.runtime = runtime}, expect_pool_name, NULL);
    atomic_bool released = false;
    for (int i = 0; i < 3; i++)
        EXPECT_OK(spawn_into(runtime, hold_worker, &released));
    await_named("cml-spare", 1);
    released = true;
    EXPECT_OK(cml_runtime_stop(runtime));
    expect_name("mine");
}
