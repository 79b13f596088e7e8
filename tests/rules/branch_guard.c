/* E3 and E4: what a branch does before its first wait, and which calls are that wait. */
#include "support/channels.h"
#include "support/process.h"

typedef struct {
    int *started;
    int place;
    pid_t os_thread;
} Starter;

static int note_start(void *arg)
{
    Starter *starter = arg;
    starter->place = (*starter->started)++;
    starter->os_thread = os_thread_id();
    return (int)cml_sync(cml_never());
}

static int check_start_order(void *stays_on_os_thread)
{
    int started = 0;
    Starter starters[6];
    cml_event events[1 + COUNT_OF(starters)] = {cml_always()};
    for (int i = 0; i < COUNT_OF(starters); i++) {
        starters[i] = (Starter){.started = &started, .place = UNTOUCHED};
        events[1 + i] = cml_branch(note_start, &starters[i]);
    }
    EXPECT_CHOICE(cml_choose_n(events, (size_t)COUNT_OF(events)), 0, CML_OK);
    for (int i = 0; i < COUNT_OF(starters); i++) {
        EXPECT_EQ(starters[i].place, i);
        if (*(const bool *)stays_on_os_thread)
            EXPECT_EQ(starters[i].os_thread, os_thread_id());
    }
    return CML_OK;
}

ANYWHERE_TEST(e3_every_guard_runs_once_and_in_order_even_beside_a_ready_event)
{
    for (int round = 0; round < 20; round++)
        check_start_order(&(bool){false});
}

GREEN_TEST(e3_guards_run_on_a_pinned_choosers_os_thread)
{
    cml_group *group = cml_own(cml_group_new(CML_INDEPENDENT));
    for (int i = 0; i < 20; i++) {
        const cml_spawn_options options = {.group = group, .pinned = true, .copy = sizeof(bool)};
        EXPECT_OK(cml_spawn_with(&options, check_start_order, &(bool){true}));
    }
    EXPECT_OK(cml_group_wait(group));
}

SINGLE_TEST(e3_guards_run_on_an_outside_choosers_os_thread)
{
    check_start_order(&(bool){true});
}

static int hook_then_lose(void *step)
{
    EXPECT_OK(cml_at_shutdown(trace, step));
    return (int)cml_sync(cml_never());
}

GREEN_TEST(e3_a_guard_has_its_choosers_custodian)
{
    EXPECT_OK(cml_contained(make_choice, &CHOOSING(cml_branch(hook_then_lose, "hook"), cml_always())));
    EXPECT_TRACE("hook");
}

/* Which calls are the offer */

static int sleep_no_time(void *arg)
{
    (void)arg;
    return cml_sleep(0);
}

static int read_ivar(void *ivar)
{
    return cml_ivar_read((IntIvar)ivar, NULL);
}

typedef struct {
    cml_fn *fn;
    void *arg;
    int status;
} Call;

static int record_status(void *arg)
{
    Call *call = arg;
    call->status = call->fn(call->arg);
    return call->status;
}

/* A later branch that never waits wins on the spot. So the call loses if it is an offer, however ready it is. */
static void expect_offer_to_lose(cml_fn *fn, void *arg)
{
    Call call = {fn, arg, UNTOUCHED};
    EXPECT_CHOICE(cml_choose(cml_branch(record_status, &call), cml_branch(give_result, &(int){8})), 1, 8);
    EXPECT_EQ(call.status, CML_CANCELED);
}

AT_EACH_BUFFER(ANYWHERE_TEST, e3_a_wait_that_need_not_block_is_still_only_an_offer)
{
    IntChan chan = int_chan(capacity);
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        Transfer send = sending(chan, 1, form);
        expect_offer_to_lose(transfer_attempt, &send);
        expect_empty(chan);
        EXPECT_CHOICE(cml_choose(cml_never(), cml_branch(transfer_attempt, &send)), 1, CML_OK);

        Transfer receive = receiving(chan, form);
        expect_offer_to_lose(transfer_attempt, &receive);
        EXPECT_EQ(receive.value, UNTOUCHED);
        EXPECT_CHOICE(cml_choose(cml_never(), cml_branch(transfer_attempt, &receive)), 1, CML_OK);
        EXPECT_EQ(receive.value, 1);
    }
    cml_release(chan);
}

ANYWHERE_TEST(e3_sleeping_and_reading_an_ivar_are_offers)
{
    IntIvar ivar = cml_ivar_new(int);
    cml_ivar_put(ivar, 1);
    expect_offer_to_lose(read_ivar, ivar);
    expect_offer_to_lose(sleep_no_time, NULL);
    cml_release(ivar);
}

static int use_every_call_that_is_no_wait(void *arg)
{
    IntChan chan = arg;
    IntIvar ivars[] = {cml_ivar_new(int), cml_ivar_new(int)};
    EXPECT_OK(cml_try_send(chan, 0));
    EXPECT_OK(cml_try_send(chan, 1));
    expect_values(chan, 0, 1);
    EXPECT_CHOICE(cml_try_choose(cml_never(), cml_on_send(chan, &(int){2})), 1, CML_OK);
    EXPECT_CHOICE(cml_try_choose(cml_on_ivar(ivars[0], NULL)), -1, CML_AGAIN);
    cml_ivar_put(ivars[0], 1);
    EXPECT_OK(cml_ivar_try_put(ivars[1], 1));
    EXPECT_OK(cml_yield());
    /* More calls than a thread's turn lasts. */
    for (int i = 0; i < 1000; i++)
        EXPECT(is_ready(cml_on_ivar(ivars[i % 2], NULL)));
    cml_release(ivars[0]);
    cml_release(ivars[1]);
    return cml_send(chan, 3);
}

ANYWHERE_TEST(e3_tries_puts_and_yields_are_guard_work)
{
    IntChan chan = int_chan(7);
    expect_offer_to_lose(use_every_call_that_is_no_wait, chan);
    expect_values(chan, 1, 2);
    expect_empty(chan);
    cml_release(chan);
}

static int spawn_then_offer(void *transfer)
{
    EXPECT_OK(cml_spawn_copy(transfer_attempt, (Transfer *)transfer));
    return (int)cml_sync(cml_always());
}

GREEN_TEST(e3_spawning_is_guard_work_and_the_thread_outlives_the_lost_branch)
{
    Transfer send = sending(cml_own(int_chan(0)), 4, FORM_CALL);
    expect_offer_to_lose(spawn_then_offer, &send);
    EXPECT_EQ(next_value(send.chan), 4);
}

static int yield_until_set(void *arg)
{
    Peer *peer = arg;
    while (!peer->finished)
        EXPECT_OK(cml_yield());
    return (int)cml_sync(cml_always());
}

GREEN_TEST(e3_a_yield_in_a_guard_lets_other_threads_run_but_no_other_branch)
{
    Peer peer;
    peer_start(&peer, give_result, &(int){0});
    expect_offer_to_lose(yield_until_set, &peer);
    EXPECT_OK(peer_join(&peer));
}

static int try_own_choice(void *arg)
{
    (void)arg;
    Offer ready = offering(cml_always());
    Offer idle = offering(cml_never());
    EXPECT_CHOICE(cml_try_choose(offer_branch(&idle), offer_branch(&ready)), 1, CML_OK);
    EXPECT_WON(&ready);
    EXPECT_LOST(&idle);
    EXPECT_CHOICE(cml_try_choose(offer_branch(&idle), cml_branch(give_result, &(int){3})), 1, 3);
    EXPECT_LOST(&idle);
    EXPECT_CHOICE(cml_try_choose(offer_branch(&idle)), -1, CML_AGAIN);
    EXPECT_LOST(&idle);
    return (int)cml_sync(cml_always());
}

ANYWHERE_TEST(e3_a_try_in_a_guard_is_a_choice_of_its_own)
{
    expect_offer_to_lose(try_own_choice, NULL);
}

/* Calls that first offer cml_always */

static int count_call(void *calls)
{
    ++*(int *)calls;
    return CML_OK;
}

static int count_call_in_group(cml_group *group, void *calls)
{
    (void)group;
    return count_call(calls);
}

static int call_with_group(void *calls)
{
    return cml_with_group(CML_TOGETHER, count_call_in_group, calls);
}

static int call_blocking(void *calls)
{
    return cml_blocking(count_call, calls);
}

static int call_run(void *calls)
{
    return cml_run(count_call, calls, &(cml_options){.workers = 1});
}

static void check_commit_before_call(cml_fn *fn)
{
    int calls = 0;
    expect_offer_to_lose(fn, &calls);
    EXPECT_EQ(calls, 0);
    EXPECT_CHOICE(cml_try_choose(cml_never(), cml_branch(fn, &calls)), 1, CML_OK);
    EXPECT_EQ(calls, 1);
}

GREEN_TEST(e3_with_group_first_offers_always)
{
    check_commit_before_call(call_with_group);
}

ANYWHERE_TEST(e3_blocking_first_offers_always)
{
    check_commit_before_call(call_blocking);
}

ANYWHERE_TEST(e3_run_first_offers_always)
{
    check_commit_before_call(call_run);
}

static int wait_for_group(void *group)
{
    return cml_group_wait(group);
}

static int put_on_losing(void *ivar)
{
    EXPECT_EQ(cml_sync(cml_never()), CML_CANCELED);
    cml_ivar_put((IntIvar)ivar, 1);
    return CML_OK;
}

/* The member ends only once the other branch has lost, so the wait must have won before that. */
GREEN_TEST(e3_group_wait_first_offers_always)
{
    IntIvar lost = cml_own(cml_ivar_new(int));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, read_ivar, lost));
    EXPECT_CHOICE(cml_choose(cml_branch(wait_for_group, group), cml_branch(put_on_losing, lost)), 0, CML_OK);
    expect_offer_to_lose(wait_for_group, group);
}

/* Stacks */

static int use_stack(size_t bytes)
{
    volatile char frame[4096];
    frame[0] = 1;
    return bytes <= sizeof frame ? (int)cml_sync(cml_always()) : use_stack(bytes - sizeof frame) + frame[0] - 1;
}

static int use_stack_in_branch(void *bytes)
{
    return use_stack(*(const size_t *)bytes);
}

static int choose_deep_branches(void *bytes)
{
    Choosing nested = CHOOSING(cml_branch(use_stack_in_branch, bytes));
    return (int)cml_choose(cml_branch(use_stack_in_branch, bytes), cml_branch(make_choice, &nested)).result;
}

/* The first choice leaves stacks of the run's size for reuse, which the second must not take. */
GREEN_TEST(e3_a_branch_has_its_threads_stack_size)
{
    EXPECT_OK(choose_deep_branches(&(size_t){KIB(160)}));
    const cml_spawn_options options = {.group = cml_own(cml_group_new(CML_TOGETHER)), .stack_size = MIB(4)};
    EXPECT_OK(cml_spawn_with(&options, choose_deep_branches, &(size_t){MIB(3)}));
    EXPECT_OK(cml_group_wait(options.group));
}

TEST(e3_a_branch_has_its_runs_stack_size_by_default)
{
    EXPECT_OK(choose_deep_branches(&(size_t){KIB(160)}));
    const cml_options options = {.workers = test_workers(), .stack_size = MIB(4)};
    EXPECT_OK(cml_run(choose_deep_branches, &(size_t){MIB(3)}, &options));
}

/* The value of a send */

static int overwrite_then_idle(void *value)
{
    *(int *)value = 2;
    return (int)cml_sync(cml_never());
}

AT_EACH_BUFFER(ANYWHERE_TEST, e3_a_send_carries_what_a_later_guard_wrote)
{
    IntChan chan = int_chan(capacity);
    int value = 1;
    EXPECT_CHOICE(cml_choose(cml_on_send(chan, &value), cml_branch(overwrite_then_idle, &value)), 0, CML_OK);
    expect_values(chan, 2, 1);
    cml_release(chan);
}

AT_EACH_FINITE_CAPACITY(ONE_WORKER_TEST, e3_a_blocked_send_reads_its_value_at_the_commit)
{
    IntChan chan = full_chan(capacity);
    atomic_int value = -1;
    cml_event send = cml_on_send(chan, (int *)&value);
    Peer sender;
    peer_start_blocked(&sender, sync_event, &send);
    value = (int)capacity;
    for (int expected = 0; expected <= (int)capacity; expected++)
        EXPECT_EQ(next_value(chan), expected);
    EXPECT_OK(peer_join(&sender));
    cml_release(chan);
}

/* Branches that never wait */

ANYWHERE_TEST(e4_a_branch_that_never_waits_wins_on_the_spot)
{
    IntChan chan = full_chan(1);
    int results[] = {0, 12, -EIO, CML_CANCELED};
    for (int round = 0; round < 100; round++) {
        int *result = &results[round % COUNT_OF(results)];
        Offer earlier = offering(cml_always());
        Offer later = offering(cml_always());
        const cml_event events[] = {cml_always(), offer_branch(&earlier), cml_branch(give_result, result),
                                    offer_branch(&later), cml_on_recv(chan, NULL)};
        EXPECT_CHOICE(round % 3 ? cml_choose_n(events, 5) : cml_try_choose_n(events, 5), 2, *result);
        EXPECT_LOST(&earlier);
        EXPECT(later.nack == NULL);
    }
    EXPECT_EQ(cml_sync(cml_branch(give_result, &results[1])), 12);
    expect_values(chan, 0, 1);
    cml_release(chan);
}

static int choose_then_wait_again(void *choosing)
{
    const int result = make_choice(choosing);
    EXPECT_OK(cml_sleep(CML_US(1)));
    return result + 1;
}

ANYWHERE_TEST(e4_a_nested_branch_that_never_waits_wins_the_outermost_choice)
{
    for (int round = 0; round < 30; round++) {
        Offer before = offering(cml_always());
        Offer inner_before = offering(cml_always());
        Offer after = offering(cml_always());
        Choosing inner =
            CHOOSING(offer_branch(&inner_before), cml_branch(give_result, &(int){5}), offer_branch(&after));
        Choosing middle = CHOOSING(cml_always(), cml_branch(make_choice, &inner), offer_branch(&after));
        EXPECT_CHOICE(
            cml_choose(offer_branch(&before), cml_branch(choose_then_wait_again, &middle), offer_branch(&after)), 1, 6);
        EXPECT_CHOICE(inner.outcome, 1, 5);
        EXPECT_CHOICE(middle.outcome, 1, 5);
        EXPECT_LOST(&before);
        EXPECT_LOST(&inner_before);
        EXPECT(after.nack == NULL);
    }
}
