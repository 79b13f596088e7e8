/* E9: a descriptor that tells when events may be ready. */
#include <poll.h>

#include "support/harness.h"
#include "support/process.h"

static const size_t capacities[] = {0, 1, 64, CML_UNBOUNDED};

static cml_notifier *notifier_for(cml_event event)
{
    cml_notifier *notifier = NULL;
    EXPECT_OK(cml_notifier_new(&notifier, &event, 1));
    return notifier;
}

static bool is_readable(cml_notifier *notifier, int milliseconds)
{
    return poll(&(struct pollfd){.fd = cml_notifier_fd(notifier), .events = POLLIN}, 1, milliseconds) == 1;
}

static void expect_silence(cml_notifier *notifier)
{
    EXPECT_EQ(cml_notifier_try(notifier).result, CML_AGAIN);
    EXPECT(!is_readable(notifier, 0));
}

static void expect_ready(cml_notifier *notifier, int result)
{
    EXPECT(is_readable(notifier, 0));
    const cml_choice choice = cml_notifier_try(notifier);
    EXPECT_EQ(choice.index, 0);
    EXPECT_EQ(choice.result, result);
    EXPECT(is_readable(notifier, 0));
}

static void expect_values_to_stay(cml_chan(int) from, cml_chan(int) to)
{
    int value = -1;
    cml_notifier *notifier = notifier_for(cml_on_recv(to, &value));
    EXPECT(!is_readable(notifier, 0));
    EXPECT_OK(cml_send(from, 7));
    EXPECT(is_readable(notifier, 0));
    EXPECT_EQ(value, -1);
    EXPECT_OK(cml_try_recv(to, NULL));
    expect_silence(notifier);
    EXPECT_EQ(cml_send_all(from, ((int[]){8}), 1, NULL), CML_OK);
    expect_ready(notifier, CML_OK);
    EXPECT_EQ(value, 8);
    expect_silence(notifier);
    EXPECT_OK(cml_close(from));
    cml_release(to);
    expect_ready(notifier, CML_CLOSED);
    cml_release(notifier);
    cml_release(from);
}

SINGLE_TEST(e9_a_notifier_tells_of_a_value_and_leaves_it_inside)
{
    const int descriptors = process_descriptor_count();
    for (size_t i = 1; i < 4; i++) {
        cml_chan(int) channel = cml_chan_new(int, capacities[i]);
        expect_values_to_stay(channel, cml_retain(channel));
        cml_chan(int) broadcast = cml_broadcast_new(int, capacities[i]);
        expect_values_to_stay(broadcast, cml_subscribe(broadcast));
    }
    EXPECT_EQ(process_descriptor_count(), descriptors);
}

SINGLE_TEST(e9_a_notifier_is_no_partner_in_a_rendezvous)
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    cml_notifier *notifier = notifier_for(cml_on_recv(channel, NULL));
    EXPECT_EQ(cml_try_send(channel, 1), CML_AGAIN);
    expect_silence(notifier);
    cml_release(notifier);
    cml_release(channel);
}

/* Many calls from one OS thread would bias the channel's lock, and so open the paths that know nothing of notifiers. */
SINGLE_TEST(e9_a_notifier_tells_of_a_sender_that_waits_after_any_number_of_other_calls)
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    cml_notifier *notifier = notifier_for(cml_on_recv(channel, NULL));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 70000; i++)
            EXPECT(!cml_chan_is_closed(channel));
        EXPECT(!is_readable(notifier, 0));
        EXPECT_EQ(cml_sync_for(cml_on_send(channel, &round), CML_MS(1)), CML_TIMEOUT);
        EXPECT(is_readable(notifier, 0));
        expect_silence(notifier);
    }
    cml_release(notifier);
    cml_release(channel);
}

/* A try among several channels queues offers for a moment, and a try on one channel does not. */
SINGLE_TEST(e9_two_notifiers_that_face_each_other_stay_silent)
{
    for (size_t count = 1; count <= 2; count++) {
        cml_chan(int) channels[] = {cml_chan_new(int, 0), cml_chan_new(int, 0)};
        int value = 1;
        const cml_event sends[] = {cml_on_send(channels[0], &value), cml_on_send(channels[1], &value)};
        const cml_event receives[] = {cml_on_recv(channels[0], &value), cml_on_recv(channels[1], &value)};
        cml_notifier *sender = NULL;
        cml_notifier *receiver = NULL;
        EXPECT_OK(cml_notifier_new(&sender, sends, count));
        EXPECT_OK(cml_notifier_new(&receiver, receives, count));
        expect_silence(sender);
        expect_silence(receiver);
        EXPECT(!is_readable(sender, 0));

        EXPECT_EQ(cml_sync_for(receives[0], CML_MS(1)), CML_TIMEOUT);
        EXPECT(!is_readable(receiver, 0));
        expect_silence(sender);
        EXPECT_OK(cml_close(channels[0]));
        expect_ready(sender, CML_CLOSED);
        expect_ready(receiver, CML_CLOSED);
        cml_release(sender);
        cml_release(receiver);
        cml_release(channels[0]);
        cml_release(channels[1]);
    }
}

SINGLE_TEST(e9_a_notifier_tells_of_room_an_ivar_and_an_mvar)
{
    int value = 1;
    cml_chan(int) channel = cml_chan_new(int, 1);
    cml_notifier *notifier = notifier_for(cml_on_send(channel, &value));
    expect_ready(notifier, CML_OK);
    expect_silence(notifier);
    EXPECT_OK(cml_recv(channel, NULL));
    EXPECT_EQ(cml_chan_length(channel), 0);
    expect_ready(notifier, CML_OK);
    cml_release(notifier);
    cml_release(channel);

    cml_ivar(int) ivar = cml_ivar_new(int);
    notifier = notifier_for(cml_on_ivar(ivar, &value));
    expect_silence(notifier);
    cml_ivar_put(ivar, 2);
    expect_ready(notifier, CML_OK);
    EXPECT_EQ(value, 2);
    cml_release(notifier);
    cml_release(ivar);

    cml_mvar(int) mvar = cml_mvar_new(int);
    notifier = notifier_for(cml_on_mvar_take(mvar, &value));
    expect_silence(notifier);
    EXPECT_OK(cml_mvar_put(mvar, 3));
    expect_ready(notifier, CML_OK);
    EXPECT_EQ(value, 3);
    cml_release(notifier);
    cml_release(mvar);
}

GREEN_TEST(e9_a_notifier_tells_of_the_end_of_a_group_and_of_a_thread)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    cml_thread *thread = NULL;
    EXPECT_OK(cml_thread_start(&thread, &(cml_spawn_options){.group = group}, wait_for_ever, NULL));
    cml_notifier *of_group = cml_own(notifier_for(cml_on_group(group)));
    cml_notifier *of_thread = cml_own(notifier_for(cml_on_join(thread, NULL)));
    expect_silence(of_group);
    expect_silence(of_thread);
    cml_cancel(thread);
    EXPECT_OK(cml_group_wait(group));
    EXPECT_OK(cml_join(thread, NULL));
    expect_ready(of_group, CML_OK);
    expect_ready(of_thread, CML_OK);
    cml_release(thread);
}

SINGLE_TEST(m1_a_notifier_refuses_bad_input)
{
    cml_mutex *mutex = cml_mutex_new();
    const cml_event refused[] = {cml_after(1), cml_branch(wait_for_ever, NULL), cml_on_group(NULL),
                                 cml_on_mutex(mutex)};
    cml_notifier *notifier = NULL;
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        EXPECT_EQ(cml_notifier_new(&notifier, &refused[i], 1), -EINVAL);
    EXPECT_EQ(cml_notifier_new(&notifier, NULL, 1), -EINVAL);
    EXPECT_EQ(cml_notifier_new(NULL, NULL, 0), -EINVAL);
    EXPECT_EQ(cml_notifier_fd(NULL), -EINVAL);
    EXPECT_EQ(cml_notifier_try(NULL).result, -EINVAL);
    cml_release(mutex);
    notifier = notifier_for(cml_never());
    expect_silence(notifier);
    cml_release(notifier);
    notifier = notifier_for(cml_always());
    expect_ready(notifier, CML_OK);
    cml_release(notifier);
}

enum { VALUES = 2000 };

typedef struct {
    cml_chan(int) requests;
    cml_chan(int) replies;
} Line;

static int echo(void *arg)
{
    const Line *line = arg;
    for (int value = 0;;) {
        CML_TRY(cml_recv(line->requests, &value));
        CML_TRY(cml_send(line->replies, value));
    }
}

/* The loop sleeps only in poll, so a lost wake-up is a hang. */
TEST(e9_a_loop_that_only_polls_misses_nothing)
{
    for (const size_t *capacity = capacities; capacity < capacities + 4; capacity++) {
        cml_runtime *runtime = NULL;
        EXPECT_OK(cml_runtime_start(&runtime, &(cml_options){.workers = test_workers()}));
        Line line = {cml_chan_new(int, *capacity == CML_UNBOUNDED ? 1 : *capacity), cml_chan_new(int, *capacity)};
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = runtime}, echo, &line));
        int request = 0;
        int reply = -1;
        const cml_event events[] = {cml_on_send(line.requests, &request), cml_on_recv(line.replies, &reply)};
        cml_notifier *notifier = NULL;
        EXPECT_OK(cml_notifier_new(&notifier, events, 2));
        for (int expected = 0; expected < VALUES;) {
            EXPECT(is_readable(notifier, -1));
            const cml_choice choice = cml_notifier_try(notifier);
            EXPECT_EQ(choice.result, choice.index < 0 ? CML_AGAIN : CML_OK);
            request += choice.index == 0;
            if (choice.index == 1)
                EXPECT_EQ(reply, expected++);
        }
        EXPECT_OK(cml_runtime_stop(runtime));
        cml_release(notifier);
        cml_release(line.requests);
        cml_release(line.replies);
    }
}
