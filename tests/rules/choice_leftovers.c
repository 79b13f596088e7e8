/* E8: nothing of a lost offer or a lost timer outlives its choice. */
#include "support/channels.h"
#include "support/process.h"

AT_EACH_CAPACITY(ANYWHERE_TEST, e8_a_lost_offer_is_gone_when_its_choice_returns)
{
    const size_t bound = capacity == CML_UNBOUNDED ? 0 : capacity;
    IntChan empty = int_chan(capacity);
    IntChan full = full_chan(bound);
    IntIvar ivar = cml_ivar_new(int);
    int value = UNTOUCHED;
    cml_event receive = cml_on_recv(empty, &value);
    cml_event send = cml_on_send(full, &(int){-1});
    EXPECT_CHOICE(cml_choose(receive, send, cml_on_ivar(ivar, &value), cml_branch(sync_event, &receive),
                             cml_branch(sync_event, &send), cml_after(CML_MS(1))),
                  5, CML_OK);

    cml_ivar_put(ivar, 1);
    EXPECT_EQ(cml_try_send(empty, 2), capacity > 0 ? CML_OK : CML_AGAIN);
    expect_values(full, 0, (int)bound);
    settle();
    expect_values(empty, 2, capacity > 0);
    expect_empty(full);
    EXPECT_EQ(value, UNTOUCHED);
    cml_release(empty);
    cml_release(full);
    cml_release(ivar);
}

typedef struct {
    IntChan rendezvous;
    IntChan full;
    IntChan unbounded;
    IntIvar ivar;
} Silence;

static void lose_repeatedly(const Silence *silence, cml_event winner, int rounds, bool with_branches)
{
    cml_event receive = cml_on_recv(silence->rendezvous, NULL);
    cml_event long_sleep = cml_after(AN_HOUR);
    const cml_event events[] = {
        winner,
        receive,
        long_sleep,
        cml_on_send(silence->full, &(int){1}),
        cml_on_recv(silence->unbounded, NULL),
        cml_on_ivar(silence->ivar, NULL),
        cml_branch(sync_event, &receive),
        cml_branch(sync_event, &long_sleep),
    };
    for (int round = 0; round < rounds; round++)
        EXPECT_CHOICE(cml_choose_n(events, (size_t)COUNT_OF(events) - (with_branches ? 0 : 2)), 0, CML_OK);
}

static void expect_flat_memory(cml_event winner, int rounds, bool with_branches)
{
    const Silence silence = {int_chan(0), full_chan(1), int_chan(CML_UNBOUNDED), cml_ivar_new(int)};
    lose_repeatedly(&silence, winner, rounds / 20, with_branches);
    const int64_t before = memory_in_use();
    lose_repeatedly(&silence, winner, rounds, with_branches);
    EXPECT(memory_in_use() - before < MIB(1));
    cml_release(silence.rendezvous);
    cml_release(silence.full);
    cml_release(silence.unbounded);
    cml_release(silence.ivar);
}

ANYWHERE_TEST(e8_memory_is_flat_over_a_million_choices_against_silence)
{
    expect_flat_memory(cml_always(), UNDER_SANITIZER ? 100000 : 1000000, false);
    expect_flat_memory(cml_always(), UNDER_SANITIZER ? 5000 : 50000, true);
}

static int keep_offering(void *chan)
{
    for (;;) {
        CML_TRY(cml_send((IntChan)chan, 1));
        CML_TRY(cml_yield());
    }
}

/* The sender yields, so on one worker every choice blocks: each offer is enrolled and each timer armed. */
GREEN_TEST(e8_memory_is_flat_over_choices_that_block_first)
{
    IntChan chan = int_chan(0);
    Peer sender;
    peer_start(&sender, keep_offering, chan);
    expect_flat_memory(cml_on_recv(chan, NULL), UNDER_SANITIZER ? 30000 : 200000, false);
    expect_flat_memory(cml_on_recv(chan, NULL), UNDER_SANITIZER ? 5000 : 30000, true);
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(peer_join(&sender), CML_CLOSED);
    cml_release(chan);
}

static int lose_timers_then_hang(void *arg)
{
    (void)arg;
    IntChan chan = cml_own(int_chan(0));
    for (Form form = FORM_CHOICE; form < PATIENT_FORM_COUNT; form++) {
        Transfer receive = receiving(chan, form);
        Peer peer;
        peer_start_blocked(&peer, transfer_attempt, &receive);
        EXPECT_OK(cml_send(chan, 1));
        EXPECT_OK(peer_join(&peer));
    }
    cml_event long_sleep = cml_after(AN_HOUR);
    EXPECT_CHOICE(cml_choose(cml_branch(sync_event, &long_sleep), cml_after(CML_MS(1))), 1, CML_OK);
    EXPECT_OK(cml_spawn(keep_offering, chan));
    EXPECT_OK(cml_sync_for(cml_on_recv(chan, NULL), AN_HOUR));
    return (int)cml_choose(cml_never(), cml_after(CML_FOREVER)).result;
}

/* A timer that still counted would put the report off by an hour. */
TEST(e8_lost_timers_do_not_delay_a_deadlock_report)
{
    stderr_capture_begin();
    const int status =
        cml_run(lose_timers_then_hang, NULL, &(cml_options){.workers = test_workers(), .isolated = true});
    stderr_capture_end();
    EXPECT_EQ(status, CML_DEADLOCK);
}

static int send_now_and_later(void *chan)
{
    CML_TRY(cml_sleep(CML_US(500)));
    CML_TRY(cml_send((IntChan)chan, 1));
    CML_TRY(cml_sleep(CML_MS(20)));
    return cml_send((IntChan)chan, 2);
}

ANYWHERE_TEST(e8_a_lost_timer_does_not_end_a_later_wait)
{
    IntChan chan = int_chan(0);
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        Peer sender;
        peer_start(&sender, send_now_and_later, chan);
        while (cml_choose(cml_on_recv(chan, NULL), cml_after(CML_MS(10))).index != 0)
            continue;
        Transfer receive = receiving(chan, form);
        EXPECT_OK(transfer_attempt(&receive));
        EXPECT_EQ(receive.value, 2);
        EXPECT_OK(peer_join(&sender));
    }
    cml_release(chan);
}
