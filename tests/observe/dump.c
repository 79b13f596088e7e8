/* cml_dump, dump_signal and names of objects. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

static cml_chan(int) jobs;

static void spawn_named(const char *name, cml_fn *fn, void *arg)
{
    EXPECT_OK((cml_spawn_with)(&(cml_spawn_options){.name = name}, fn, arg));
}

static int nap(void *unused)
{
    (void)unused;
    return cml_sleep(CML_SECONDS(3600));
}

static int receive_in_time(void *unused)
{
    (void)unused;
    return cml_within(CML_SECONDS(3600), receive_one, jobs);
}

static int hold(void *flag)
{
    sleep_until(flag);
    return CML_OK;
}

static int block(void *flag)
{
    return cml_blocking(hold, flag);
}

static int dump_each_state(void *unused)
{
    static atomic_bool has_dumped;
    jobs = cml_own(cml_named(cml_chan_new(int, 0), "the\njobs"));
    for (int i = 0; i < 3; i++)
        spawn_named("taker", receive_one, jobs);
    spawn_named("sleeper", nap, unused);
    spawn_named("hasty", receive_in_time, unused);
    spawn_named("blocker", block, &has_dumped);
    spawn_named("yielder", yield_for_ever, unused);
    EXPECT_OK(cml_yield());
    spawn_named("late", nap, unused);
    char *dump = cml_dump();
    atomic_store(&has_dumped, true);
    ck_assert_str_eq(dump, "the threads of a run with 1 worker and seed 5 (9 in all)\n"
                           "  thread \"blocker\" is in cml_blocking\n"
                           "  thread \"hasty\" waits to receive from the?jobs, or for a timer\n"
                           "  thread \"late\" has yet to start\n"
                           "  thread \"main\" is running\n"
                           "  thread \"sleeper\" waits for a timer\n"
                           "  thread \"taker\" waits to receive from the?jobs (3 such threads)\n"
                           "  thread \"yielder\" is ready to run\n");
    free(dump);
    return CML_OK;
}

SINGLE_TEST(a_dump_tells_each_state)
{
    EXPECT_OK(cml_run(dump_each_state, NULL, &(cml_options){.workers = 1, .seed = 5}));
}

static int dump_two_runs(void *unused)
{
    (void)unused;
    char *dump = cml_dump();
    EXPECT_EQ(count_occurrences(dump, "the threads of a run"), 2);
    EXPECT_EQ(count_occurrences(dump, "thread \"main\""), 2);
    free(dump);
    return CML_OK;
}

GREEN_TEST(a_dump_covers_every_run)
{
    EXPECT_OK(test_run(dump_two_runs, NULL));
}

SINGLE_TEST(a_dump_works_without_a_run)
{
    char *dump = cml_dump();
    ck_assert_str_eq(dump, "no run is in progress\n");
    free(dump);
    EXPECT(cml_named((cml_chan(int))NULL, "nothing") == NULL);
}

static int churn(void *unused)
{
    (void)unused;
    for (int status = CML_OK; status == CML_OK;) {
        cml_chan(int) fleeting = cml_chan_new(int, 0);
        status = cml_spawn(send_one, fleeting);
        if (status == CML_OK)
            status = cml_shielded(receive_one, fleeting);
        cml_release(fleeting);
        status = status < 0 ? status : cml_yield();
    }
    return CML_OK;
}

static int dump_often(void *unused)
{
    (void)unused;
    for (int i = 0; i < 300; i++) {
        char *dump = cml_dump();
        EXPECT_CONTAINS(dump, "thread \"main\"");
        free(dump);
    }
    return CML_OK;
}

GREEN_TEST(a_dump_is_safe_while_threads_and_channels_come_and_go)
{
    for (int i = 0; i < 4; i++)
        spawn_named("churner", churn, NULL);
    EXPECT_OK(cml_blocking(dump_often, NULL));
}

static atomic_uint spinners;
static atomic_bool is_printed;

static int spin(void *unused)
{
    (void)unused;
    if (atomic_fetch_add(&spinners, 1) + 1 == test_workers()) {
        EXPECT_OK(raise(SIGUSR1));
        for (struct stat errors = {0}; errors.st_size == 0;)
            EXPECT_OK(fstat(STDERR_FILENO, &errors));
        atomic_store(&is_printed, true);
    }
    spin_until(&is_printed);
    return CML_OK;
}

static int hold_every_worker(void *unused)
{
    for (unsigned i = 1; i < test_workers(); i++)
        spawn_named("spinner", spin, unused);
    return spin(unused);
}

TEST(the_signal_dumps_while_every_worker_is_stuck)
{
    const cml_options options = {.workers = test_workers(), .dump_signal = SIGUSR1};
    stderr_capture_begin();
    const int status = cml_run(hold_every_worker, NULL, &options);
    const char *printed = stderr_capture_end();
    EXPECT_OK(status);
    EXPECT_EQ(count_occurrences(printed, "libcml: the threads of a run"), 1);
    EXPECT_CONTAINS(printed, "thread \"main\" is running\n");
    EXPECT_EQ(count_occurrences(printed, "thread \"spinner\" is running"), test_workers() > 1);
}

static int get_stuck(void *unused)
{
    (void)unused;
    return receive_one(cml_own(cml_named(cml_chan_new(int, 0), "the jobs")));
}

static int nest(void *options)
{
    EXPECT_EQ(cml_run(get_stuck, NULL, options), CML_DEADLOCK);
    struct sigaction action;
    EXPECT(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler != SIG_IGN);
    return get_stuck(NULL);
}

TEST(the_signal_hides_no_deadlock_and_gets_its_action_back)
{
    cml_options options = {.workers = test_workers(), .dump_signal = SIGUSR1};
    signal(SIGUSR1, SIG_IGN);
    EXPECT_EQ(cml_run(nest, &options, &options), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), "thread \"main\" waits to receive from the jobs");
    EXPECT(signal(SIGUSR1, SIG_DFL) == SIG_IGN);
}

SINGLE_TEST(a_signal_that_cannot_be_caught_is_refused)
{
    static const int signals[] = {-1, SIGKILL, SIGSEGV, 65};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        EXPECT_EQ(cml_run(fail_with, "it ran", &(cml_options){.dump_signal = signals[i]}), -EINVAL);
}

static atomic_bool may_go_on;

static int stay_stuck(void *has_begun)
{
    set_flag(has_begun);
    spin_until(&may_go_on);
    return CML_OK;
}

SINGLE_TEST(a_dump_lists_threads_that_were_spawned_into_a_stuck_runtime)
{
    static atomic_bool has_begun;
    cml_runtime *runtime = NULL;
    EXPECT_OK(cml_runtime_start(&runtime, &(cml_options){.workers = 1}));
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = runtime}, stay_stuck, &has_begun));
    spin_until(&has_begun);
    for (int pinned = 0; pinned < 2; pinned++)
        EXPECT_OK((cml_spawn_with)(&(cml_spawn_options){.runtime = runtime, .name = "late", .pinned = pinned}, set_flag,
                                   NULL));
    char *dump = cml_dump();
    EXPECT_CONTAINS(dump, "thread \"late\" has yet to start (2 such threads)\n");
    free(dump);
    atomic_store(&may_go_on, true);
    EXPECT_OK(cml_runtime_stop(runtime));
}
