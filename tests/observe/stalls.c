/* stall_time and on_stall. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

#define LIMIT CML_MS(10)

/* A loaded machine may stall any thread, so the tests count only the reports that begin with `wanted`. */
static const char *wanted = "thread \"hog\"";
static atomic_uint reports;
static char first_report[1024];

static bool is_wanted(const char *line)
{
    return strncmp(line, wanted, strlen(wanted)) == 0;
}

static void note(const char *line, void *arg)
{
    EXPECT(arg == &reports);
    if (!is_wanted(line))
        return;
    if (atomic_load(&reports) == 0)
        (void)snprintf(first_report, sizeof first_report, "%s", line);
    atomic_fetch_add(&reports, 1);
}

static cml_options noting(cml_options options)
{
    options.stall_time = LIMIT;
    options.on_stall = note;
    options.on_stall_arg = &reports;
    return options;
}

static void block_until_reports(unsigned count)
{
    while (atomic_load(&reports) < count)
        usleep(500);
}

static void spawn_hog(cml_fn *fn, void *arg)
{
    EXPECT_OK((cml_spawn_with)(&(cml_spawn_options){.name = "hog"}, fn, arg));
}

typedef struct {
    cml_fn *fn;
    atomic_bool has_ended;
} Hog;

static int run_hog(void *arg)
{
    Hog *hog = arg;
    EXPECT_OK(hog->fn(NULL));
    return set_flag(&hog->has_ended);
}

static int await_hog(void *hog)
{
    spawn_hog(run_hog, hog);
    sleep_until(&((Hog *)hog)->has_ended);
    return CML_OK;
}

static int compute_until_reported(void *unused)
{
    (void)unused;
    while (atomic_load(&reports) == 0) {
    }
    spin_for(3 * LIMIT);
    EXPECT_EQ(atomic_load(&reports), 1);
    char *rest = NULL;
    EXPECT(strtol(first_report + strlen("thread \"hog\" has held its worker for "), &rest, 10) >= LIMIT / CML_MS(1));
    EXPECT_EQ(strtol(rest + strlen(" ms, on OS thread "), NULL, 10), os_thread_id());
    return CML_OK;
}

TEST(a_thread_that_computes_is_named_once_while_it_is_stuck)
{
    const cml_options options = noting((cml_options){.workers = test_workers()});
    EXPECT_OK(cml_run(await_hog, &(Hog){.fn = compute_until_reported}, &options));
}

static int block_three_times(void *unused)
{
    (void)unused;
    for (unsigned i = 0; i < 3; i++) {
        block_until_reports(atomic_load(&reports) + 1);
        /* A yield that finds nobody to run ends the stretch too, and a long sleep makes the watchdog dormant. */
        EXPECT_OK(i == 0 ? cml_yield() : cml_sleep(LIMIT));
    }
    return CML_OK;
}

TEST(each_stall_in_libc_is_reported_in_every_kind_of_run)
{
    const cml_options kinds[] = {{0}, {.seed = 1}, {.shuffled = true}, {.virtual_time = true}};
    wanted = "thread \"main\"";
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        cml_options options = noting(kinds[i]);
        options.workers = test_workers();
        EXPECT_OK(cml_run(block_three_times, NULL, &options));
    }
}

enum { CROWD = 6 };

static int block_with_the_crowd(void *unused)
{
    (void)unused;
    block_until_reports(CROWD);
    return CML_OK;
}

static int start_crowd(void *unused)
{
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_spawn(block_with_the_crowd, unused));
    return CML_OK;
}

SINGLE_TEST(unnamed_threads_are_known_by_their_spawn_even_on_spares)
{
    wanted = "thread (spawned at ";
    const cml_options options = noting((cml_options){.workers = 2});
    EXPECT_OK(cml_run(start_crowd, NULL, &options));
    EXPECT_EQ(atomic_load(&reports), CROWD);
    EXPECT_CONTAINS(first_report, "stalls.c:");
}

/* Never stalls, unless the machine keeps the OS thread from running. Then *was_held_up is set. */
static int behave(void *was_held_up)
{
    EXPECT_OK(cml_sleep(3 * LIMIT));
    cml_time earlier = cml_now();
    cml_time before = earlier;
    for (const cml_time end = before + 3 * LIMIT; before < end;) {
        EXPECT_OK(cml_yield());
        const cml_time now = cml_now();
        *(bool *)was_held_up |= now - earlier >= LIMIT;
        earlier = before;
        before = now;
    }
    return CML_OK;
}

static int behave_between_stalls(void *unused)
{
    (void)unused;
    block_until_reports(1);
    const cml_time began = cml_now();
    bool was_held_up = false;
    CML_TRY(behave(&was_held_up));
    EXPECT(atomic_load(&reports) == 1 || was_held_up || cml_now() - began >= 7 * LIMIT);
    return CML_OK;
}

SINGLE_TEST(a_thread_that_sleeps_or_yields_is_not_reported)
{
    wanted = "thread \"main\"";
    const cml_options options = noting((cml_options){.workers = 1});
    EXPECT_OK(cml_run(behave_between_stalls, NULL, &options));
}

static int full_pipe[2];
static atomic_bool is_in_callback;

static void print_to_full_pipe(const char *line, void *unused)
{
    (void)unused;
    if (!atomic_exchange(&is_in_callback, true))
        EXPECT(write(full_pipe[1], line, strlen(line)) > 0);
}

static int drain_pipe(void *has_drained)
{
    static char bytes[1 << 16];
    EXPECT(read(full_pipe[0], bytes, sizeof bytes) > 0);
    return set_flag(has_drained);
}

static int spin(void *flag)
{
    spin_until(flag);
    return CML_OK;
}

/* Drains the pipe only once the monitor has called a spare. */
static int need_a_spare(void *unused)
{
    (void)unused;
    static atomic_bool has_drained;
    spin_until(&is_in_callback);
    for (int i = 0; i < 2; i++)
        EXPECT_OK(cml_spawn(spin, &has_drained));
    for (cml_counters now = {0}; now.spare_threads == 0;) {
        usleep(20000);
        EXPECT_OK(cml_read_counters(&now));
    }
    return drain_pipe(&has_drained);
}

SINGLE_TEST(a_callback_that_blocks_does_not_stop_the_monitor)
{
    EXPECT_OK(pipe2(full_pipe, O_NONBLOCK));
    static const char page[4096];
    while (write(full_pipe[1], page, sizeof page) > 0) {
    }
    EXPECT_OK(fcntl(full_pipe[1], F_SETFL, 0));
    EXPECT_OK(
        cml_run(need_a_spare, NULL, &(cml_options){.workers = 2, .stall_time = LIMIT, .on_stall = print_to_full_pipe}));
}

static int block_until_printed(void *unused)
{
    (void)unused;
    while (lseek(STDERR_FILENO, 0, SEEK_END) == 0)
        usleep(500);
    return CML_OK;
}

SINGLE_TEST(without_a_callback_the_report_goes_to_standard_error)
{
    stderr_capture_begin();
    const int status = cml_run(block_until_printed, NULL, &(cml_options){.stall_time = LIMIT});
    EXPECT_CONTAINS(stderr_capture_end(), "libcml: thread \"main\" has held its worker for ");
    EXPECT_OK(status);
    EXPECT_EQ(cml_run(fail_with, "it ran", &(cml_options){.stall_time = -1}), -EINVAL);
}

static void send_late(const char *line, void *channel)
{
    (void)line;
    if (atomic_exchange(&is_in_callback, true))
        return;
    cml_counters now;
    EXPECT_OK(cml_read_counters(&now));
    EXPECT_EQ(now.live_threads, 1);
    char *dump = cml_dump();
    EXPECT_CONTAINS(dump, "thread \"main\"");
    free(dump);
    usleep(30000); /* time for a false report of deadlock */
    EXPECT_OK(send_one(channel));
    EXPECT_EQ(send_one(channel), CML_CANCELED);
}

static int stall_and_receive(void *channel)
{
    spin_until(&is_in_callback);
    EXPECT(receive_one(channel) >= 0);
    return CML_OK;
}

TEST(a_callback_may_wake_a_thread_and_is_canceled_when_the_run_ends)
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    const cml_options options = {.workers = test_workers(), .on_stall = send_late, .on_stall_arg = channel};
    EXPECT_OK(cml_run(stall_and_receive, channel, &options));
    cml_release(channel);
}

/* A crash handler, raise and the children of popen all depend on the mask. */
static void check_signal_mask(const char *line, void *unused)
{
    (void)line;
    (void)unused;
    sigset_t mask;
    EXPECT_EQ(pthread_sigmask(SIG_SETMASK, NULL, &mask), 0);
    EXPECT(!sigismember(&mask, SIGSEGV) && !sigismember(&mask, SIGTERM));
    EXPECT(sigismember(&mask, SIGUSR2));
    atomic_store(&is_in_callback, true);
}

TEST(a_callback_has_the_signal_mask_of_its_run)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    EXPECT_EQ(pthread_sigmask(SIG_SETMASK, &blocked, NULL), 0);
    const cml_options options = {.workers = test_workers(), .stall_time = LIMIT, .on_stall = check_signal_mask};
    EXPECT_OK(cml_run(spin, &is_in_callback, &options));
}

TEST(r3_the_watchdog_hides_no_deadlock)
{
    const cml_options options = noting((cml_options){.workers = test_workers()});
    EXPECT_EQ(cml_run(wait_for_ever, NULL, &options), CML_DEADLOCK);
}

static cml_runtime *_Atomic runtime;

static void stop_runtime(const char *line, void *unused)
{
    (void)unused;
    if (!is_wanted(line) || atomic_load(&is_in_callback))
        return;
    EXPECT_EQ(cml_runtime_stop(atomic_load(&runtime)), -EDEADLK);
    atomic_store(&is_in_callback, true);
}

TEST(r8_a_callback_only_begins_the_end_of_its_runtime)
{
    cml_runtime *started = NULL;
    EXPECT_OK(cml_runtime_start(
        &started, &(cml_options){.workers = test_workers(), .stall_time = LIMIT, .on_stall = stop_runtime}));
    atomic_store(&runtime, started);
    EXPECT_OK((cml_spawn_with)(&(cml_spawn_options){.name = "hog", .runtime = started}, spin, &is_in_callback));
    spin_until(&is_in_callback);
    EXPECT_OK(cml_runtime_stop(started));
}

static int sleep_idly(void *unused)
{
    (void)unused;
    const int64_t before = process_sleep_count();
    CML_TRY(cml_sleep(CML_MS(200)));
    EXPECT(process_sleep_count() - before < 100); /* a watchdog that kept looking would sleep 800 times */
    return CML_OK;
}

SINGLE_TEST(r6_the_watchdog_of_an_idle_run_sleeps)
{
    cml_options options = noting((cml_options){.workers = 1});
    options.stall_time = CML_MS(1);
    EXPECT_OK(cml_run(sleep_idly, NULL, &options));
}
