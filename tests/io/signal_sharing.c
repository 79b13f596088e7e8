/* Dumps, subscriptions and cml_explore may share a signal, and end in any order. */
#include <signal.h>
#include <stdlib.h>

#include "support/harness.h"
#include "support/process.h"

static cml_signals *signals;
static atomic_bool former_has_run;

static void former_handler(int number)
{
    (void)number;
    former_has_run = true;
}

static int subscribe(void *number)
{
    return cml_signals_open(&signals, number, 1);
}

static int raise_and_receive(void *number)
{
    EXPECT_EQ(raise(*(int *)number), 0);
    EXPECT_EQ(cml_signal_wait(signals), *(int *)number);
    return CML_OK;
}

static void expect_former_action_after_release(int number)
{
    EXPECT_OK(test_run(raise_and_receive, &number));
    EXPECT(!former_has_run);
    cml_release(signals);
    EXPECT_EQ(raise(number), 0);
    spin_until(&former_has_run);
}

TEST(subscription_outlives_a_dumper_of_its_signal)
{
    EXPECT(signal(SIGUSR1, former_handler) != SIG_ERR);
    EXPECT_OK(cml_run(subscribe, &(int){SIGUSR1}, &(cml_options){.dump_signal = SIGUSR1}));
    expect_former_action_after_release(SIGUSR1);
}

TEST(dump_and_subscription_both_get_their_signal)
{
    EXPECT(signal(SIGUSR1, former_handler) != SIG_ERR);
    EXPECT_OK(test_run(subscribe, &(int){SIGUSR1}));
    stderr_capture_begin();
    EXPECT_OK(cml_run(raise_and_receive, &(int){SIGUSR1}, &(cml_options){.dump_signal = SIGUSR1}));
    EXPECT_CONTAINS(stderr_capture_end(), "libcml: ");
    expect_former_action_after_release(SIGUSR1);
}

static void subscribe_in_exploration_then_raise(void)
{
    EXPECT_OK(cml_explore(subscribe, &(int){SIGABRT}, 1, NULL));
    EXPECT_OK(test_run(raise_and_receive, &(int){SIGABRT}));
    cml_release(signals);
    raise(SIGABRT);
}

TEST(subscription_outlives_an_exploration)
{
    EXPECT_EQ(count_occurrences(stderr_of_crash(subscribe_in_exploration_then_raise, SIGABRT), "CML_SEED"), 0);
}

static int release_and_abort(void *unused)
{
    (void)unused;
    cml_release(signals);
    abort();
}

static void subscribe_then_explore(void)
{
    EXPECT_OK(test_run(subscribe, &(int){SIGABRT}));
    EXPECT_OK(cml_explore(release_and_abort, NULL, 1, NULL));
}

TEST(exploration_outlives_a_subscription)
{
    EXPECT_CONTAINS(stderr_of_crash(subscribe_then_explore, SIGABRT), "CML_SEED=1");
}

TEST(handler_that_the_program_installs_later_stays)
{
    EXPECT_OK(test_run(subscribe, &(int){SIGUSR1}));
    EXPECT(signal(SIGUSR1, former_handler) != SIG_ERR);
    cml_release(signals);
    EXPECT_EQ(raise(SIGUSR1), 0);
    spin_until(&former_has_run);
}
