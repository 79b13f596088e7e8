/* E7: a nack is ready exactly when the choice is left without its branch's offer. */
#include "support/channels.h"
#include "support/process.h"

ANYWHERE_TEST(e7_a_nack_fires_when_another_event_wins)
{
    Offer idle = offering(cml_never());
    Offer ready = offering(cml_always());
    EXPECT_CHOICE(cml_choose(offer_branch(&idle), cml_always()), 1, CML_OK);
    EXPECT_LOST(&idle);
    EXPECT_CHOICE(cml_choose(cml_after(CML_US(200)), offer_branch(&idle)), 0, CML_OK);
    EXPECT_LOST(&idle);
    EXPECT_CHOICE(cml_choose(offer_branch(&ready), offer_branch(&idle)), 0, CML_OK);
    EXPECT_LOST(&idle);
    EXPECT_WON(&ready);
}

ANYWHERE_TEST(e7_a_nack_fires_when_a_try_finds_nothing)
{
    Offer inner = offering(cml_never());
    Offer outer = offering(offer_branch(&inner));
    EXPECT_CHOICE(cml_try_choose(offer_branch(&outer), cml_never()), -1, CML_AGAIN);
    EXPECT_LOST(&inner);
    EXPECT_LOST(&outer);
}

ANYWHERE_TEST(e7_the_branches_around_the_winner_are_not_nacked)
{
    Offer winner = offering(cml_after(CML_US(200)));
    Offer sibling = offering(cml_never());
    Offer cousin = offering(cml_never());
    Choosing siblings = CHOOSING(offer_branch(&sibling), offer_branch(&winner));
    Offer parent = offering(cml_branch(make_choice, &siblings));
    Offer uncle = offering(offer_branch(&cousin));
    EXPECT_CHOICE(cml_choose(offer_branch(&parent), offer_branch(&uncle)), 0, CML_OK);
    EXPECT_WON(&winner);
    EXPECT_WON(&parent);
    EXPECT_LOST(&sibling);
    EXPECT_LOST(&cousin);
    EXPECT_LOST(&uncle);
}

ANYWHERE_TEST(e7_an_offer_taken_with_a_failure_is_not_nacked)
{
    IntChan closed = int_chan(0);
    EXPECT_OK(cml_close(closed));
    Offer offer = offering(cml_on_recv(closed, NULL));
    Offer around = offering(offer_branch(&offer));
    EXPECT_CHOICE(cml_choose(offer_branch(&around), cml_never()), 0, CML_CLOSED);
    EXPECT_OFFER(&offer, CML_CLOSED, false);
    EXPECT_OFFER(&around, CML_CLOSED, false);
    cml_release(closed);
}

/* A branch that makes a nack and then calls fn, which need not wait. */
typedef struct {
    cml_fn *fn;
    void *arg;
    cml_nack *nack;
} Guarded;

static int call_with_nack(void *arg)
{
    Guarded *guarded = arg;
    guarded->nack = cml_nack_new();
    return guarded->fn(guarded->arg);
}

static bool has_fired(cml_nack *nack)
{
    const bool fired = is_ready(cml_on_nack(nack));
    cml_release(nack);
    return fired;
}

ANYWHERE_TEST(e7_a_guard_that_returns_is_nacked_only_if_its_result_is_negative)
{
    int results[] = {0, 3, -EIO, CML_CLOSED};
    for (int i = 0; i < COUNT_OF(results); i++) {
        Guarded guarded = {give_result, &results[i], NULL};
        Offer around = offering(cml_branch(call_with_nack, &guarded));
        Offer earlier = offering(cml_always());
        EXPECT_CHOICE(cml_choose(offer_branch(&earlier), offer_branch(&around)), 1, results[i]);
        EXPECT_EQ(has_fired(guarded.nack), results[i] < 0);
        EXPECT_OFFER(&around, results[i], results[i] < 0);
        EXPECT_LOST(&earlier);
    }
}

static int fail_at_once(void *arg)
{
    (void)arg;
    cml_fail("on purpose");
}

static int win_then_fail(void *arg)
{
    EXPECT_OK(cml_sync(cml_always()));
    return fail_at_once(arg);
}

static void check_failure(cml_fn *failing, bool nacked)
{
    Guarded guarded = {failing, NULL, NULL};
    Guarded around = {make_choice, &CHOOSING(cml_branch(call_with_nack, &guarded)), NULL};
    Offer earlier = offering(cml_never());
    Choosing choosing = CHOOSING(offer_branch(&earlier), cml_branch(call_with_nack, &around));
    stderr_capture_begin();
    const int status = test_run(make_choice, &choosing);
    stderr_capture_end();
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_LOST(&earlier);
    EXPECT_EQ(has_fired(guarded.nack), nacked);
    EXPECT_EQ(has_fired(around.nack), nacked);
}

TEST(e7_a_guard_that_fails_fires_every_nack)
{
    check_failure(fail_at_once, true);
}

TEST(e7_a_winner_that_fails_after_the_commit_is_not_nacked)
{
    check_failure(win_then_fail, false);
}

static int announce_then_idle(void *ivar)
{
    cml_ivar_put((IntIvar)ivar, 1);
    return (int)cml_sync(cml_never());
}

GREEN_TEST(e7_a_nack_fires_when_its_thread_is_canceled_and_not_before)
{
    IntIvar offered = cml_own(cml_ivar_new(int));
    Offer inner = offering(cml_branch(announce_then_idle, offered));
    Offer outer = offering(offer_branch(&inner));
    Choosing choosing = CHOOSING(offer_branch(&outer), cml_after(AN_HOUR));
    Peer chooser;
    peer_start(&chooser, make_choice, &choosing);
    EXPECT_OK(cml_ivar_read(offered, NULL));
    EXPECT_EQ(cml_sync_for(cml_on_nack(outer.nack), CML_MS(1)), CML_TIMEOUT);
    cml_group_cancel(chooser.group);
    peer_join(&chooser);
    EXPECT_CHOICE(choosing.outcome, -1, CML_CANCELED);
    EXPECT_LOST(&inner);
    EXPECT_LOST(&outer);
}

static int win_then_idle(void *ivar)
{
    EXPECT_OK(cml_sync(cml_always()));
    return announce_then_idle(ivar);
}

GREEN_TEST(e7_a_winner_canceled_after_the_commit_is_not_nacked)
{
    IntIvar committed = cml_own(cml_ivar_new(int));
    Offer offer = offering(cml_branch(win_then_idle, committed));
    Choosing choosing = CHOOSING(offer_branch(&offer), cml_never());
    Peer chooser;
    peer_start(&chooser, make_choice, &choosing);
    EXPECT_OK(cml_ivar_read(committed, NULL));
    cml_group_cancel(chooser.group);
    peer_join(&chooser);
    EXPECT_CHOICE(choosing.outcome, 0, CML_CANCELED);
    EXPECT_OFFER(&offer, CML_CANCELED, false);
}

ANYWHERE_TEST(e7_a_nack_fires_when_a_limit_around_the_choice_passes)
{
    Offer offer = offering(cml_never());
    EXPECT_EQ(cml_sync_for(offer_branch(&offer), CML_MS(1)), CML_TIMEOUT);
    EXPECT_LOST(&offer);
    /* A limit that passes before the choice begins starts no guard, so it is lengthened until the guard has run. */
    Choosing choosing = CHOOSING(offer_branch(&offer), cml_never());
    for (cml_time limit = CML_MS(1); offer.nack == NULL; limit *= 2)
        EXPECT_EQ(cml_within(limit, make_choice, &choosing), CML_TIMEOUT);
    EXPECT_CHOICE(choosing.outcome, -1, CML_TIMEOUT);
    EXPECT_LOST(&offer);
}

static int time_out_in_sync(void *arg)
{
    (void)arg;
    return (int)cml_sync_for(cml_never(), CML_MS(1));
}

static int time_out_in_scope(void *arg)
{
    (void)arg;
    cml_event never = cml_never();
    return cml_within(CML_MS(1), sync_event, &never);
}

/* The limit supplies the index and the result, but no offer was taken. */
ANYWHERE_TEST(e7_a_branchs_own_limit_fires_every_nack)
{
    cml_fn *const timing_out[] = {time_out_in_sync, time_out_in_scope};
    for (int i = 0; i < COUNT_OF(timing_out); i++) {
        Guarded guarded = {timing_out[i], NULL, NULL};
        Offer around = offering(cml_branch(call_with_nack, &guarded));
        Offer other = offering(cml_never());
        EXPECT_CHOICE(cml_choose(offer_branch(&other), offer_branch(&around)), 1, CML_TIMEOUT);
        EXPECT(has_fired(guarded.nack));
        EXPECT_OFFER(&around, CML_TIMEOUT, true);
        EXPECT_LOST(&other);
    }
}

static int win_then_time_out(void *arg)
{
    EXPECT_OK(cml_sync(cml_always()));
    return time_out_in_scope(arg);
}

ANYWHERE_TEST(e7_a_winner_that_times_out_after_the_commit_is_not_nacked)
{
    Offer offer = offering(cml_branch(win_then_time_out, NULL));
    EXPECT_CHOICE(cml_choose(offer_branch(&offer), cml_never()), 0, CML_TIMEOUT);
    EXPECT_OFFER(&offer, CML_TIMEOUT, false);
}

/* After its first wait, won or lost, it makes a nack and goes through a choice that fires others. */
static int make_nack_after_wait(void *arg)
{
    Offer *offer = arg;
    offer->status = cml_sync(offer->event);
    offer->nack = cml_nack_new();
    Offer idle = offering(cml_never());
    EXPECT(cml_try_choose(offer_branch(&idle)).result < 0);
    EXPECT_LOST(&idle);
    return -EIO;
}

ANYWHERE_TEST(e7_a_nack_made_outside_a_choice_or_after_the_commit_never_fires)
{
    cml_nack *outside = cml_nack_new();
    Offer winner = offering(cml_always());
    Offer loser = offering(cml_never());
    EXPECT_CHOICE(cml_choose(cml_branch(make_nack_after_wait, &loser), cml_branch(make_nack_after_wait, &winner)), 1,
                  -EIO);
    EXPECT_OFFER(&winner, CML_OK, false);
    EXPECT_OFFER(&loser, CML_CANCELED, false);
    EXPECT_EQ(cml_sync_for(cml_on_nack(outside), CML_US(200)), CML_TIMEOUT);
    EXPECT(!has_fired(outside));
}

enum { NACKS = 50 };

static int make_many_nacks(void *arg)
{
    cml_nack **nacks = arg;
    for (int i = 0; i < NACKS; i++) {
        cml_release(cml_nack_new());
        nacks[i] = cml_nack_new();
    }
    return (int)cml_sync(cml_never());
}

ANYWHERE_TEST(e7_every_nack_of_a_branch_fires_though_some_were_released_early)
{
    cml_nack *nacks[NACKS];
    EXPECT_CHOICE(cml_choose(cml_branch(make_many_nacks, nacks), cml_always()), 1, CML_OK);
    for (int i = 0; i < NACKS; i++)
        EXPECT(has_fired(nacks[i]));
}

/* A client asks for a grant and gives up when told to; a server offers the grant against the nack. */

typedef struct {
    cml_chan(cml_nack *) requests;
    IntChan grants;
    cml_event giving_up;
} Office;

static Office open_office(cml_event giving_up)
{
    return (Office){cml_chan_new(cml_nack *, CML_UNBOUNDED), int_chan(0), giving_up};
}

static void close_office(const Office *office)
{
    cml_release(office->requests);
    cml_release(office->grants);
}

static int request_grant(void *arg)
{
    const Office *office = arg;
    EXPECT_OK(cml_try_send(office->requests, cml_nack_new()));
    return cml_recv(office->grants, NULL);
}

/* Gives whether it got the grant. */
static int ask_or_give_up(void *arg)
{
    Office *office = arg;
    const cml_choice choice = cml_choose(office->giving_up, cml_branch(request_grant, office));
    EXPECT_OK(choice.result);
    return choice.index;
}

static cml_nack *next_request(const Office *office)
{
    cml_nack *nack = NULL;
    EXPECT_OK(cml_recv(office->requests, &nack));
    return nack;
}

ANYWHERE_TEST(e7_a_nack_wakes_all_who_wait_on_it_and_stays_ready)
{
    IntIvar give_up = cml_ivar_new(int);
    Office office = open_office(cml_on_ivar(give_up, NULL));
    Peer client;
    peer_start(&client, ask_or_give_up, &office);
    cml_nack *nack = next_request(&office);
    cml_event event = cml_on_nack(nack);
    Peer watchers[5];
    for (int i = 0; i < COUNT_OF(watchers); i++)
        peer_start_blocked(&watchers[i], sync_event, &event);
    EXPECT(!is_ready(event));
    cml_ivar_put(give_up, 1);
    for (int i = 0; i < COUNT_OF(watchers); i++)
        EXPECT_OK(peer_join(&watchers[i]));
    EXPECT_EQ(peer_join(&client), false);
    EXPECT(has_fired(nack));
    close_office(&office);
    cml_release(give_up);
}

static void *ask_in_own_run(void *office)
{
    EXPECT_EQ(test_run(ask_or_give_up, office), false);
    return NULL;
}

TEST(e7_a_nack_is_readable_from_another_run_and_after_its_own)
{
    IntIvar give_up = cml_ivar_new(int);
    Office office = open_office(cml_on_ivar(give_up, NULL));
    pthread_t client;
    EXPECT_EQ(pthread_create(&client, NULL, ask_in_own_run, &office), 0);
    cml_nack *nack = next_request(&office);
    cml_event event = cml_on_nack(nack);
    EXPECT_OK(test_run(make_choice, &CHOOSING(event, cml_branch(announce_then_idle, give_up))));
    EXPECT_EQ(pthread_join(client, NULL), 0);
    EXPECT_OK(test_run(sync_event, &event));
    EXPECT(has_fired(nack));
    close_office(&office);
    cml_release(give_up);
}

TEST(e7_a_winners_nack_stays_unready_after_its_run)
{
    Offer offer = offering(cml_always());
    EXPECT_OK(test_run(make_choice, &CHOOSING(offer_branch(&offer))));
    EXPECT_WON(&offer);
}

enum { REQUESTS = 1000 };

typedef struct {
    Office office;
    bool granted[REQUESTS];
} Client;

static int ask_impatiently(void *arg)
{
    Client *client = arg;
    for (int i = 0; i < REQUESTS; i++) {
        client->office.giving_up = i % 4 ? cml_after(CML_US(i % 40)) : cml_always();
        client->granted[i] = ask_or_give_up(&client->office);
        /* The server's verdict on one request comes before the next, whose receive it could otherwise meet. */
        EXPECT_OK(cml_send(client->office.grants, 0));
    }
    return CML_OK;
}

ANYWHERE_TEST(e7_a_server_sees_either_its_grant_taken_or_the_nack)
{
    Client client = {.office = open_office(cml_never())};
    Peer peer;
    peer_start(&peer, ask_impatiently, &client);
    for (int i = 0; i < REQUESTS; i++) {
        cml_nack *nack = next_request(&client.office);
        const cml_choice choice = cml_choose(cml_on_nack(nack), cml_on_send(client.office.grants, &i));
        EXPECT_OK(choice.result);
        EXPECT_OK(cml_recv(client.office.grants, NULL));
        EXPECT_EQ(choice.index, client.granted[i]);
        EXPECT_EQ(has_fired(nack), !client.granted[i]);
    }
    EXPECT_OK(peer_join(&peer));
    close_office(&client.office);
}
