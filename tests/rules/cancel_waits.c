/* K1 and K4 for every kind of wait: an interrupted one gives the reason and has no effect. */
#include "support/channels.h"
#include "support/process.h"

typedef enum {
    RECEIVE_RENDEZVOUS,
    RECEIVE_BOUNDED,
    RECEIVE_UNBOUNDED,
    SEND_RENDEZVOUS,
    SEND_BOUNDED,
    READ_IVAR,
    SLEEP,
    SYNC_NACK,
    SYNC_FOR,
    CHOOSE,
    CHOOSE_NOTHING,
    WAIT_KINDS,
} WaitKind;

static cml_chan(int) rendezvous, bounded, unbounded, full;
static cml_ivar(int) ivar;

static void make_objects(void)
{
    rendezvous = cml_own(cml_chan_new(int, 0));
    bounded = cml_own(cml_chan_new(int, 2));
    unbounded = cml_own(cml_chan_new(int, CML_UNBOUNDED));
    full = cml_own(cml_chan_new(int, 1));
    ivar = cml_own(cml_ivar_new(int));
    EXPECT_OK(cml_try_send(full, 1));
}

static ssize_t block(WaitKind kind, int *out)
{
    switch (kind) {
    case RECEIVE_RENDEZVOUS:
        return cml_recv(rendezvous, out);
    case RECEIVE_BOUNDED:
        return cml_recv(bounded, out);
    case RECEIVE_UNBOUNDED:
        return cml_recv(unbounded, out);
    case SEND_RENDEZVOUS:
        return cml_send(rendezvous, 2);
    case SEND_BOUNDED:
        return cml_send(full, 2);
    case READ_IVAR:
        return cml_ivar_read(ivar, out);
    case SLEEP:
        return cml_sleep(AN_HOUR);
    case SYNC_NACK:
        return cml_sync(cml_on_nack(cml_own(cml_nack_new())));
    case SYNC_FOR:
        return cml_sync_for(cml_on_recv(rendezvous, out), AN_HOUR);
    case CHOOSE: {
        const cml_choice choice = cml_choose(cml_on_recv(rendezvous, out), cml_on_send(full, &(int){2}));
        EXPECT_EQ(choice.index, -1);
        return choice.result;
    }
    default:
        return cml_choose_n(NULL, 0).result;
    }
}

static int block_without_output(void *kind)
{
    int out = UNTOUCHED;
    const ssize_t status = block(*(const WaitKind *)kind, &out);
    EXPECT_EQ(out, UNTOUCHED);
    return (int)status;
}

static void expect_holds_just(cml_chan(int) channel, int expected)
{
    int value = UNTOUCHED;
    EXPECT_OK(cml_try_recv(channel, &value));
    EXPECT_EQ(value, expected);
    EXPECT_EQ(cml_try_recv(channel, NULL), CML_AGAIN);
}

static void expect_no_offer_left(void)
{
    EXPECT_EQ(cml_try_send(rendezvous, 3), CML_AGAIN);
    EXPECT_EQ(cml_try_recv(rendezvous, NULL), CML_AGAIN);
    EXPECT_OK(cml_try_send(bounded, 3));
    EXPECT_OK(cml_try_send(unbounded, 3));
    expect_holds_just(bounded, 3);
    expect_holds_just(unbounded, 3);
    expect_holds_just(full, 1);
}

static int expect_canceled(void *kind)
{
    EXPECT_EQ(block_without_output(kind), CML_CANCELED);
    return CML_OK;
}

GREEN_TEST(k1_pending_wait_of_a_thread_is_canceled_without_effect)
{
    for (WaitKind kind = 0; kind < WAIT_KINDS; kind++) {
        make_objects();
        cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
        EXPECT_OK(cml_group_spawn(group, expect_canceled, &kind));
        let_others_run();
        cml_group_cancel(group);
        EXPECT_OK(cml_group_wait(group));
        expect_no_offer_left();
    }
}

GREEN_TEST(k1_pending_wait_of_a_branch_is_canceled_without_effect)
{
    for (WaitKind kind = 0; kind < WAIT_KINDS; kind++) {
        make_objects();
        EXPECT_EQ(cml_choose(cml_branch(expect_canceled, &kind), cml_after(CML_MS(1))).index, 1);
        expect_no_offer_left();
    }
}

GREEN_TEST(k4_pending_wait_times_out_without_effect)
{
    for (WaitKind kind = 0; kind < WAIT_KINDS; kind++) {
        make_objects();
        EXPECT_EQ(cml_within(CML_MS(1), block_without_output, &kind), CML_TIMEOUT);
        expect_no_offer_left();
    }
}

/* Every wait in refuse_ready_waits could complete at once after this. */
static void make_objects_ready(void)
{
    make_objects();
    EXPECT_OK(send_one(bounded));
    EXPECT_OK(send_one(unbounded));
    cml_ivar_put(ivar, 1);
    EXPECT_OK(cml_spawn(send_one, rendezvous));
    let_others_run();
}

static int refuse_ready_waits(void *arg)
{
    const int reason = *(const int *)arg;
    int out = UNTOUCHED;
    EXPECT_EQ(cml_recv(rendezvous, &out), reason);
    EXPECT_EQ(cml_recv(bounded, &out), reason);
    EXPECT_EQ(cml_recv(unbounded, &out), reason);
    EXPECT_EQ(cml_send(bounded, 2), reason);
    EXPECT_EQ(cml_send(unbounded, 2), reason);
    EXPECT_EQ(cml_ivar_read(ivar, &out), reason);
    EXPECT_EQ(cml_sleep(0), reason);
    EXPECT_EQ(cml_sync(cml_always()), reason);
    EXPECT_EQ(cml_sync_for(cml_on_recv(bounded, &out), AN_HOUR), reason);
    const cml_choice choice = cml_choose(cml_on_recv(bounded, &out), cml_on_send(unbounded, &(int){2}), cml_always());
    EXPECT_EQ(choice.index, -1);
    EXPECT_EQ(choice.result, reason);
    EXPECT_OK(cml_close(full));
    EXPECT_EQ(cml_send(full, 2), reason);
    EXPECT_EQ(cml_yield(), reason);
    EXPECT_EQ(out, UNTOUCHED);
    trace("refused");
    return CML_OK;
}

static void expect_objects_still_ready(void)
{
    EXPECT_TRACE("refused");
    expect_holds_just(bounded, 1);
    expect_holds_just(unbounded, 1);
    EXPECT_OK(cml_recv(rendezvous, NULL));
}

GREEN_TEST(k1_later_waits_are_canceled_even_where_ready)
{
    make_objects_ready();
    EXPECT_OK(call_interrupted(CML_CANCELED, refuse_ready_waits, &(int){CML_CANCELED}));
    expect_objects_still_ready();
}

static int lose_then_refuse(void *unused)
{
    await_cancellation(unused);
    return refuse_ready_waits(&(int){CML_CANCELED});
}

GREEN_TEST(k1_later_waits_of_a_loser_are_canceled_even_where_ready)
{
    make_objects_ready();
    EXPECT_EQ(cml_choose(cml_branch(lose_then_refuse, NULL), cml_always()).index, 1);
    expect_objects_still_ready();
}

GREEN_TEST(k4_later_waits_time_out_even_where_ready)
{
    make_objects_ready();
    EXPECT_OK(call_interrupted(CML_TIMEOUT, refuse_ready_waits, &(int){CML_TIMEOUT}));
    expect_objects_still_ready();
}

static int clean_up(void *unused)
{
    (void)unused;
    make_objects();
    EXPECT_OK(cml_try_send(bounded, 4));
    expect_holds_just(bounded, 4);
    EXPECT_EQ(cml_try_choose(cml_never(), cml_on_recv(full, NULL)).index, 1);
    cml_ivar_put(ivar, 4);
    EXPECT_EQ(cml_ivar_try_put(ivar, 5), CML_ALREADY);
    EXPECT_OK(cml_close(unbounded));
    EXPECT_EQ(cml_try_recv(unbounded, NULL), CML_CLOSED);
    return cml_spawn(set_flag, NULL);
}

GREEN_TEST(k1_calls_that_are_not_waits_still_work)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, clean_up, NULL));
    EXPECT_OK(call_interrupted(CML_TIMEOUT, clean_up, NULL));
}

static int set_flag_in_group(cml_group *group, void *flag)
{
    (void)group;
    return set_flag(flag);
}

static int start_nothing(void *arg)
{
    const int reason = *(const int *)arg;
    atomic_bool called = false;
    const cml_choice choice = cml_choose(cml_branch(set_flag, &called), cml_always());
    EXPECT_EQ(choice.index, -1);
    EXPECT_EQ(choice.result, reason);
    EXPECT_EQ(cml_sync(cml_branch(set_flag, &called)), reason);
    EXPECT_EQ(cml_with_group(CML_TOGETHER, set_flag_in_group, &called), reason);
    EXPECT_EQ(cml_blocking(set_flag, &called), reason);
    EXPECT_EQ(test_run(set_flag, &called), reason);
    EXPECT(!called);
    return CML_OK;
}

GREEN_TEST(k1_interrupted_caller_starts_no_guard_group_call_or_run)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, start_nothing, &(int){CML_CANCELED}));
    EXPECT_OK(call_interrupted(CML_TIMEOUT, start_nothing, &(int){CML_TIMEOUT}));
}
