#include "channels.h"

#include "process.h"

static enum { PEERS_GREEN, PEERS_OUTSIDE, PEERS_MIXED } peer_kind;

void run_outside(void (*body)(void))
{
    peer_kind = PEERS_OUTSIDE;
    body();
}

static int call_body(void *arg)
{
    void (*const *body)(void) = arg;
    (*body)();
    return CML_OK;
}

void run_mixed(void (*body)(void))
{
    peer_kind = PEERS_MIXED;
    EXPECT_OK(cml_run(call_body, &body, &(cml_options){.workers = 2}));
}

static int green_peer(void *arg)
{
    Peer *peer = arg;
    peer->started = true;
    peer->result = peer->fn(peer->arg);
    peer->finished = true;
    return CML_OK;
}

static void *outside_peer(void *arg)
{
    green_peer(arg);
    return NULL;
}

void peer_start(Peer *peer, cml_fn *fn, void *arg)
{
    static atomic_uint peers_started;
    *peer = (Peer){.fn = fn, .arg = arg};
    const unsigned number = atomic_fetch_add_explicit(&peers_started, 1, memory_order_relaxed);
    /* Two in three, so that a test that starts its peers in pairs gets every pairing of the two kinds. */
    if (peer_kind == PEERS_OUTSIDE || (peer_kind == PEERS_MIXED && number % 3 != 1)) {
        EXPECT_EQ(pthread_create(&peer->thread, NULL, outside_peer, peer), 0);
        return;
    }
    /* The scheduler keeps threads that talk on one worker, where they cannot race. So with the most workers, every
     * other peer is made to start on another worker and to stay there. */
    const bool kept_apart = test_workers() > 2 && number % 2 == 0;
    peer->group = cml_group_new(CML_INDEPENDENT);
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = peer->group, .pinned = kept_apart}, green_peer, peer));
    if (kept_apart)
        spin_until(&peer->started);
}

void peer_start_blocked(Peer *peer, cml_fn *fn, void *arg)
{
    peer_start(peer, fn, arg);
    do
        settle();
    while (!peer->started);
}

static int join_pthread(void *arg)
{
    const Peer *peer = arg;
    return -pthread_join(peer->thread, NULL);
}

int peer_join(Peer *peer)
{
    EXPECT_OK(peer->group ? cml_group_wait(peer->group) : cml_blocking(join_pthread, peer));
    cml_release(peer->group);
    return peer->result;
}

void settle(void)
{
    if (peer_kind == PEERS_GREEN && test_workers() == 1)
        EXPECT_OK(cml_yield());
    else
        EXPECT_OK(cml_sleep(CML_US(150)));
}

Transfer sending(IntChan chan, int value, Form form)
{
    return (Transfer){.chan = chan, .direction = SEND, .form = form, .value = value};
}

Transfer receiving(IntChan chan, Form form)
{
    return (Transfer){.chan = chan, .direction = RECEIVE, .form = form, .value = UNTOUCHED};
}

cml_event transfer_event(Transfer *transfer)
{
    return transfer->direction == SEND ? cml_on_send(transfer->chan, &transfer->value)
                                       : cml_on_recv(transfer->chan, &transfer->value);
}

static int call_plainly(void *arg)
{
    Transfer *transfer = arg;
    return transfer->direction == SEND ? cml_send(transfer->chan, transfer->value)
                                       : cml_recv(transfer->chan, &transfer->value);
}

static int call_try(Transfer *transfer)
{
    return transfer->direction == SEND ? cml_try_send(transfer->chan, transfer->value)
                                       : cml_try_recv(transfer->chan, &transfer->value);
}

static int again_if_late(ssize_t status)
{
    return status == CML_TIMEOUT ? CML_AGAIN : (int)status;
}

static int again_if_lost(cml_event event, cml_event rival)
{
    const cml_choice choice = cml_choose(rival, event);
    return choice.index == 0 ? CML_AGAIN : (int)choice.result;
}

int transfer_attempt(void *transfer)
{
    const cml_time brief = CML_US(5);
    const cml_event event = transfer_event(transfer);
    const cml_event branch = cml_branch(call_plainly, transfer);
    switch (((const Transfer *)transfer)->form) {
    case FORM_CALL:
        return call_plainly(transfer);
    case FORM_SYNC:
        return (int)cml_sync(event);
    case FORM_CHOICE:
        return (int)cml_choose(cml_never(), event, cml_after(AN_HOUR)).result;
    case FORM_BRANCH:
        return (int)cml_choose(branch, cml_never()).result;
    case FORM_LONG_LIMIT:
        return cml_within(AN_HOUR, call_plainly, transfer);
    case FORM_TRY:
        return call_try(transfer);
    case FORM_TRY_CHOICE:
        return (int)cml_try_choose(cml_never(), event).result;
    case FORM_BRIEF_SYNC:
        return again_if_late(cml_sync_for(event, brief));
    case FORM_BRIEF_SCOPE:
        return again_if_late(cml_within(brief, call_plainly, transfer));
    case FORM_AGAINST_ALWAYS:
        return again_if_lost(event, cml_always());
    case FORM_BRANCH_AGAINST_TIMER:
        return again_if_lost(branch, cml_after(brief));
    case FORM_COUNT:
        break;
    }
    harness_fail(__FILE__, __LINE__, "no such form");
}

int transfer_complete(void *transfer)
{
    for (;;) {
        const int status = transfer_attempt(transfer);
        if (status != CML_AGAIN)
            return status;
        CML_TRY(cml_yield());
    }
}

IntChan int_chan(size_t capacity)
{
    IntChan chan = cml_chan_new(int, capacity);
    EXPECT(chan != NULL);
    return chan;
}

IntChan full_chan(size_t capacity)
{
    IntChan chan = int_chan(capacity);
    for (int value = 0; value < (int)capacity; value++)
        EXPECT_OK(cml_try_send(chan, value));
    return chan;
}

int next_value(IntChan chan)
{
    int value = UNTOUCHED;
    EXPECT_OK(cml_recv(chan, &value));
    return value;
}

void expect_values(IntChan chan, int first, int count)
{
    for (int i = 0; i < count; i++) {
        int value = UNTOUCHED;
        EXPECT_OK(cml_try_recv(chan, &value));
        EXPECT_EQ(value, first + i);
    }
}

void expect_empty(IntChan chan)
{
    int value = UNTOUCHED;
    EXPECT_EQ(cml_try_recv(chan, &value), CML_AGAIN);
    EXPECT_EQ(value, UNTOUCHED);
}

int64_t memory_in_use(void)
{
    return UNDER_SANITIZER ? process_heap_bytes() : process_resident_bytes();
}

void expect_choice(cml_choice choice, int index, ssize_t result, const char *file, int line)
{
    if (choice.index != index || choice.result != result)
        harness_fail(file, line, "the choice gave index %d with %zd, not index %d with %zd", choice.index,
                     choice.result, index, result);
}

bool is_ready(cml_event event)
{
    const cml_choice choice = cml_try_choose(event);
    EXPECT_EQ(choice.result, choice.index == 0 ? CML_OK : CML_AGAIN);
    return choice.index == 0;
}

int sync_event(void *event)
{
    return (int)cml_sync(*(const cml_event *)event);
}

int make_choice(void *choosing)
{
    Choosing *self = choosing;
    self->outcome = cml_choose_n(self->events, self->count);
    return (int)self->outcome.result;
}

Offer offering(cml_event event)
{
    return (Offer){.event = event, .status = UNTOUCHED};
}

static int make_offer(void *arg)
{
    Offer *offer = arg;
    offer->nack = cml_nack_new();
    EXPECT(offer->nack != NULL);
    offer->status = cml_sync(offer->event);
    return (int)offer->status;
}

cml_event offer_branch(Offer *offer)
{
    return cml_branch(make_offer, offer);
}

void expect_offer(Offer *offer, ssize_t status, bool nacked, const char *file, int line)
{
    harness_expect(offer->nack != NULL, "that the branch started", file, line);
    harness_expect_equal(offer->status, status, "the status of the branch's wait", file, line);
    harness_expect_equal(is_ready(cml_on_nack(offer->nack)), nacked, "the nack's readiness", file, line);
    cml_release(offer->nack);
    *offer = offering(offer->event);
}

int give_result(void *result)
{
    return *(const int *)result;
}

/* By Bernstein's inequality a count strays by d with a chance of at most 2 exp(-d^2 / (2 variance + 2d / 3)). */
void expect_uniform(const int *counts, int length)
{
    const double exponent = 32;
    double draws = 0;
    for (int i = 0; i < length; i++)
        draws += counts[i];
    const double share = draws / length;
    const double variance = share * (1 - 1.0 / length);
    for (int i = 0; i < length; i++) {
        const double distance = counts[i] > share ? counts[i] - share : share - counts[i];
        if (distance * distance > exponent * (2 * variance + 2 * distance / 3))
            harness_fail(__FILE__, __LINE__, "outcome %d of %d came %d times, not about %.0f", i, length, counts[i],
                         share);
    }
}
