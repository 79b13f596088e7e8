/* What a forked child may do: exec, always; start runs of its own, if it was forked outside any; else nothing. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

/* Gives the wait status of a child that calls fn, and exits with 0 if that gives CML_OK. */
static int status_of_child(cml_fn *fn)
{
    const pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0)
        _exit(fn(NULL) == CML_OK ? EXIT_SUCCESS : EXIT_FAILURE);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return status;
}

static int exec_true(void *unused)
{
    (void)unused;
    return execlp("true", "true", (char *)NULL);
}

static int fork_and_exec(void *unused)
{
    (void)unused;
    return status_of_child(exec_true);
}

static int converse(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    CML_TRY(cml_spawn(send_one, channel));
    CML_TRY(cml_blocking(set_flag, NULL));
    return receive_one(channel);
}

GREEN_TEST(a_child_may_exec_from_a_thread_or_a_blocking_call)
{
    EXPECT_OK(fork_and_exec(NULL));
    EXPECT_OK(cml_blocking(fork_and_exec, NULL));
    EXPECT_OK(converse(NULL));
}

/* The deadlock is seen only if the child has forgotten its parent's runs. */
static int run_to_an_end_and_a_deadlock(void *unused)
{
    CML_TRY(test_run(converse, unused));
    return test_run(wait_for_ever, unused) == CML_DEADLOCK ? CML_OK : CML_FAILED;
}

TEST(a_child_forked_between_runs_has_runs_of_its_own)
{
    EXPECT_OK(test_run(converse, NULL));
    EXPECT_EQ(status_of_child(run_to_an_end_and_a_deadlock), 0);
    EXPECT_OK(test_run(converse, NULL));
}

static void *await_flag(void *flag)
{
    sleep_until(flag);
    return NULL;
}

/* ThreadSanitizer kills such a child if its fork handlers start a thread. */
TEST(a_child_forked_beside_another_os_thread_may_exec)
{
    atomic_bool is_done = false;
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, await_flag, &is_done), 0);
    EXPECT_OK(fork_and_exec(NULL));
    is_done = true;
    EXPECT_EQ(pthread_join(thread, NULL), 0);
}

/* A sanitizer does not make its own locks safe across a fork beside busy threads. */
#if !UNDER_SANITIZER

static atomic_bool is_busy, must_stop;

/* Much of its time goes by under the process-wide lock of the custodians. */
static int churn(void *unused)
{
    cml_signals *signals = NULL;
    EXPECT_OK(cml_signals_open(&signals, (int[]){SIGUSR1}, 1));
    while (!must_stop)
        EXPECT_OK(cml_contained(set_flag, &is_busy));
    cml_release(signals);
    return set_flag(unused);
}

static void *host_churn(void *unused)
{
    EXPECT_OK(test_run(churn, unused));
    return NULL;
}

static int raise_subscribed_signal(void *unused)
{
    (void)unused;
    return raise(SIGUSR1);
}

TEST(a_child_forked_beside_a_run_inherits_none_of_it)
{
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, host_churn, NULL), 0);
    spin_until(&is_busy);
    for (int i = 0; i < 30; i++)
        EXPECT_EQ(status_of_child(run_to_an_end_and_a_deadlock), 0);
    const int status = status_of_child(raise_subscribed_signal);
    EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    must_stop = true;
    EXPECT_EQ(pthread_join(thread, NULL), 0);
}

#endif

static pid_t stranded;

static int fork_and_return(void *unused)
{
    (void)unused;
    stranded = fork();
    return CML_OK;
}

static int fork_and_wait(void *unused)
{
    fork_and_return(unused);
    return cml_sleep(CML_US(1));
}

static int fork_in_blocking_call(void *unused)
{
    return cml_blocking(fork_and_return, unused);
}

TEST(a_child_forked_inside_a_run_aborts_with_the_reason_if_it_goes_on)
{
    EXPECT_EQ(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
    cml_fn *const mains[] = {fork_and_return, fork_and_wait, fork_in_blocking_call};
    for (size_t i = 0; i < sizeof mains / sizeof *mains; i++) {
        stderr_capture_begin();
        EXPECT_OK(test_run(mains[i], NULL));
        int status = 0;
        EXPECT_EQ(waitpid(stranded, &status, 0), stranded);
        EXPECT_CONTAINS(stderr_capture_end(), "forked inside a run");
        EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    }
}
