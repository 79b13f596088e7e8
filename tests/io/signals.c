/* Signals as events, and D2's promise that they interrupt nothing. Every signal goes to the test's own process. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static const int both[] = {SIGUSR1, SIGUSR2};

static cml_signals *subscribed(const int *numbers, size_t count)
{
    cml_signals *signals = NULL;
    EXPECT_OK(cml_signals_open(&signals, numbers, count));
    return cml_own(signals);
}

static int raise_here(void *number)
{
    return raise(*(const int *)number);
}

static int send_to_process(void *number)
{
    return kill(getpid(), *(const int *)number);
}

static int raise_on_the_pool(void *number)
{
    return cml_blocking(raise_here, number);
}

GREEN_TEST(a_signal_wakes_its_waiter_whichever_os_thread_gets_it)
{
    const cml_event event = cml_on_signal(subscribed(both, 2));
    cml_fn *const senders[] = {raise_here, send_to_process, raise_on_the_pool};
    for (int i = 0; i < 30; i++) {
        Peer waiter;
        int number = both[i % 2];
        start_waiting(&waiter, &event);
        EXPECT_OK(senders[i % 3](&number));
        EXPECT_EQ(peer_join(&waiter), number);
    }
}

GREEN_TEST(signals_wait_to_be_taken_and_those_of_one_number_count_as_one)
{
    cml_signals *signals = subscribed(both, 2);
    for (int i = 0; i < 6; i++)
        EXPECT_EQ(raise(both[i % 2]), 0);
    lose(cml_on_signal(signals));
    EXPECT_EQ(win_against_always(cml_on_signal(signals)), SIGUSR1);
    EXPECT_EQ(raise(SIGUSR1), 0);
    EXPECT_EQ(cml_signal_wait(signals), SIGUSR2);
    EXPECT_EQ(cml_signal_wait(signals), SIGUSR1);
    EXPECT_BLOCKS(cml_on_signal(signals));
}

GREEN_TEST(two_signals_reach_two_waiters_of_one_subscription)
{
    const cml_event event = cml_on_signal(subscribed(both, 2));
    for (int round = 0; round < 30; round++) {
        Peer waiters[2];
        start_waiting(&waiters[0], &event);
        start_waiting(&waiters[1], &event);
        EXPECT_EQ(raise(SIGUSR1) + raise(SIGUSR2), 0);
        EXPECT_EQ(peer_join(&waiters[0]) + peer_join(&waiters[1]), SIGUSR1 + SIGUSR2);
    }
}

/* Whether the signal is in a mask of the kernel's, such as "SigCgt:". A sanitizer's sigaction tells its own story. */
static bool is_listed(const char *mask, int number)
{
    char status[4096] = "";
    const int fd = open("/proc/self/status", O_RDONLY);
    EXPECT(read(fd, status, sizeof status - 1) > 0);
    close(fd);
    EXPECT_CONTAINS(status, mask);
    return strtoull(strstr(status, mask) + strlen(mask), NULL, 16) >> (number - 1) & 1;
}

static int subscribe_briefly(void *unused)
{
    (void)unused;
    cml_signals *signals = subscribed(both, 2);
    EXPECT_EQ(raise(SIGUSR1) + raise(SIGUSR2), 0);
    EXPECT_EQ(cml_signal_wait(signals) + cml_signal_wait(signals), SIGUSR1 + SIGUSR2);
    return CML_OK;
}

GREEN_TEST(each_subscription_gets_its_own_and_the_last_restores_the_action)
{
    signal(SIGUSR1, SIG_IGN);
    cml_signals *signals = subscribed(both, 1);
    EXPECT_OK(cml_contained(subscribe_briefly, NULL));
    EXPECT(is_listed("SigCgt:", SIGUSR1) && !is_listed("SigCgt:", SIGUSR2));
    EXPECT_EQ(cml_signal_wait(signals), SIGUSR1);
    const cml_event event = cml_on_signal(signals);
    Peer waiter;
    start_waiting(&waiter, &event);
    EXPECT_OK(cml_close(signals));
    EXPECT_EQ(peer_join(&waiter), CML_CLOSED);
    EXPECT_EQ(cml_close(signals), CML_CLOSED);
    EXPECT(is_listed("SigIgn:", SIGUSR1));
}

GREEN_TEST(m1_a_signal_that_cannot_be_an_event_is_refused)
{
    const int refused[] = {0, -1, 65, SIGKILL, SIGSTOP, SIGSEGV, 32 /* libc's own */};
    for (int i = 0; i < COUNT_OF(refused); i++) {
        EXPECT_EQ(cml_signals_open(&(cml_signals *){NULL}, (int[]){SIGUSR1, refused[i]}, 2), -EINVAL);
        EXPECT(!is_listed("SigCgt:", SIGUSR1));
    }
}

enum { STORM = 3000, BULK = 1 << 21 };

static void do_nothing(int number)
{
    (void)number;
}

static int make_storm(void *unused)
{
    (void)unused;
    for (int i = 0; i < STORM; i++) {
        EXPECT_EQ(kill(getpid(), i % 2 ? SIGUSR1 : SIGALRM), 0);
        if (i % 16 == 0)
            usleep(1);
    }
    return kill(getpid(), SIGUSR2);
}

static int storm_on_the_pool(void *unused)
{
    return cml_blocking(make_storm, unused);
}

static int await_the_last_signal(void *signals)
{
    int number = 0;
    while ((number = cml_signal_wait(signals)) == SIGUSR1) {
        cml_signals *fleeting = NULL;
        EXPECT_OK(cml_signals_open(&fleeting, both, 2));
        cml_release(fleeting);
    }
    return number;
}

GREEN_TEST(d2_a_storm_interrupts_no_call_and_hides_no_other_signal)
{
    EXPECT_EQ(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL), 0); /* no SA_RESTART */
    const char *bytes = pattern_new(BULK);
    const Link links[] = {link_new(LINK_TCP), link_new(LINK_PIPE), link_new(LINK_PROBED)};
    Peer waiter;
    Peer storm;
    peer_start(&waiter, await_the_last_signal, subscribed(both, 2));
    peer_start(&storm, storm_on_the_pool, NULL);
    for (int i = 0; i < COUNT_OF(links); i++) {
        Peer reader;
        peer_start(&reader, read_pattern, links[i].reader);
        EXPECT_OK(cml_write_all(links[i].writer, bytes, BULK, NULL));
        EXPECT_OK(cml_close(links[i].writer));
        EXPECT_EQ(peer_join(&reader), BULK);
    }
    EXPECT_OK(peer_join(&storm));
    EXPECT_EQ(peer_join(&waiter), SIGUSR2);
    signal(SIGALRM, SIG_IGN);
}
