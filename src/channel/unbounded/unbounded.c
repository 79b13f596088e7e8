#include "channel/unbounded/unbounded.h"

#include "channel/crowding.h"
#include "channel/unbounded/spans.h"

static bool has_requests(const Unbounded *channel)
{
    const uint32_t served = load_acquire(&channel->requests_served);
    perturb();
    return load_acquire(&channel->requests) != served;
}

INLINE void step_aside_if_crowded(Host *host)
{
    if (unlikely(host->crowding.ticket_rival)) {
        cml_note_crowding(host, host->crowding.ticket_rival);
        host->crowding.ticket_rival = NULL;
    }
}

/* Returns CML_OK, CML_CLOSED or CML_AGAIN. */
INLINE int take(Host *host, Unbounded *channel, void *out, bool closed)
{
    if (!cml_segments_take(host, &channel->segments, out, channel->channel.size, closed))
        return closed ? channel_refuse(&channel->channel, RECEIVE, out) : CML_AGAIN;
    race_acquire(channel);
    return CML_OK;
}

static void update_state(Unbounded *channel)
{
    const unsigned closed = load_relaxed(&channel->state) & CLOSED;
    perturb();
    store_release(&channel->state, closed | (wait_list_is_empty(&channel->waiters) ? 0 : ASKING | QUEUED));
    if (wait_list_is_empty(&channel->waiters))
        store_relaxed(&channel->is_outranking, false);
}

/* Receives for the waiters in their order, under the lock. A waiter is claimed only once there is a value for that
 * waiter. */
static void serve(Host *host, Unbounded *channel, List *woken)
{
    const uint32_t requests = load_acquire(&channel->requests);
    const bool closed = load_relaxed(&channel->state) & CLOSED;
    while (!wait_list_is_empty(&channel->waiters)) {
        Offer *offer = offer_of(channel->waiters.offers.next);
        Thread *thread = offer->thread;
        lock(&host->locker, &thread->lock, RANK_LEAF);
        const bool is_stale = !thread->task.waiting;
        const int status = is_stale ? CML_OK : take(host, channel, offer->data, closed);
        thread->task.waiting = status == CML_AGAIN;
        unlock(&host->locker, &thread->lock, RANK_LEAF);
        if (status == CML_AGAIN)
            break;
        if (is_stale)
            note_stale_offer(thread);
        wait_list_remove(&channel->waiters, offer);
        if (!is_stale)
            offer_commit_to(woken, offer, status);
    }
    update_state(channel);
    perturb();
    store_release(&channel->requests_served, requests);
}

/* Unlocks, serves the requests that were left meanwhile, and wakes the threads on the list. */
static void leave(Host *host, Unbounded *channel, List *woken)
{
    for (;;) {
        update_state(channel);
        unlock(&host->locker, &channel->lock, RANK_SOURCE);
        fence_light(); /* pairs with the heavy fence in serve_or_request */
        if (likely(!has_requests(channel)) || !lock_unless_stalled(&host->locker, &channel->lock, RANK_SOURCE))
            break;
        serve(host, channel, woken);
    }
    wake_all(host, woken);
}

static void serve_or_request(Host *host, Unbounded *channel)
{
    if (!lock_unless_stalled(&host->locker, &channel->lock, RANK_SOURCE)) {
        perturb();
        atomic_fetch_add(&channel->requests, 1);
        perturb();
        cml_fence_heavy();
        if (load_relaxed(&channel->is_outranking))
            lock(&host->locker, &channel->lock, RANK_SOURCE);
        else if (!lock_unless_stalled(&host->locker, &channel->lock, RANK_SOURCE))
            return;
    }
    List woken;
    list_init(&woken);
    serve(host, channel, &woken);
    leave(host, channel, &woken);
}

/* Gives the value straight to the first waiter. No send that has returned has a value inside, so no such send is
 * overtaken. */
static bool hand_over(Host *host, Unbounded *channel, const void *value)
{
    if (has_requests(channel) || !lock_unless_stalled(&host->locker, &channel->lock, RANK_SOURCE))
        return false;
    List woken;
    list_init(&woken);
    Offer *waiter = has_requests(channel) ? NULL : wait_list_claim_first(host, &channel->waiters);
    if (waiter)
        list_append(&woken, &channel_meet(SEND, (void *)(uintptr_t)value, waiter, channel->channel.size)->task.link);
    leave(host, channel, &woken);
    return waiter != NULL;
}

/* Does steps 2 to 4 where the sender may have more to do after the value is out. */
static NOINLINE int put_and_serve(Host *host, Unbounded *channel, const void *value, Place place)
{
    const size_t size = channel->channel.size;
    int status = CML_CLOSED;
    object_retain(&channel->channel.object);
    if (!(atomic_load(&channel->state) & CLOSED)) {
        if (place.ticket >= place.segment->count)
            status = cml_segments_append(host, &channel->segments, place.segment, value, size);
        else
            status = place_fill(place, value, size) ? CML_OK : CML_AGAIN;
    }
    hazard_clear(&host->hazard);
    perturb();
    if (status == CML_OK && atomic_load(&channel->state) & ASKING)
        serve_or_request(host, channel);
    object_release(&channel->channel.object);
    return status;
}

/* Does the sender's steps 2 to 4. Returns CML_AGAIN if another place is needed. */
INLINE int put(Host *host, Unbounded *channel, const void *value, Place place)
{
    if (unlikely(place.ticket >= place.segment->count || atomic_load(&channel->state) != 0))
        return put_and_serve(host, channel, value, place);
    const bool kept = place_fill(place, value, channel->channel.size);
    hazard_clear(&host->hazard);
    return kept ? CML_OK : CML_AGAIN;
}

int cml_unbounded_send(Host *host, Unbounded *channel, const void *value)
{
    race_release(channel);
    int status = CML_AGAIN;
    while (status == CML_AGAIN) {
        const unsigned state = load_acquire(&channel->state);
        if (unlikely(state != 0)) {
            hazard_clear(&host->hazard);
            if (state & CLOSED)
                return channel_refuse(&channel->channel, SEND, NULL);
            if (state & QUEUED && hand_over(host, channel, value))
                return CML_OK;
        }
        perturb();
        step_aside_if_crowded(host);
        status = put(host, channel, value, cml_segments_reserve(host, &channel->segments));
    }
    return status;
}

int cml_unbounded_send_at(Host *host, Unbounded *channel, const void *value, Segment *segment, uint64_t ticket)
{
    Tickets *tickets = &segment->tickets[SEND];
    const bool has_ticket = tickets_are_own(host, tickets) || cml_tickets_confirm(host, tickets, ticket);
    const int status = has_ticket ? put(host, channel, value, (Place){segment, ticket}) : CML_AGAIN;
    return status == CML_AGAIN ? cml_unbounded_send(host, channel, value) : status;
}

int cml_unbounded_send_doubted(Host *host, Unbounded *channel, const void *value, Cell *cell)
{
    const bool kept = cml_cell_keep(cell);
    hazard_clear(&host->hazard);
    return kept ? CML_OK : cml_unbounded_send(host, channel, value);
}

/* Whether every value inside belongs to a waiter. The two loads pair with the two stores at the end of `serve`. */
static bool is_spoken_for(const Unbounded *channel)
{
    return !has_requests(channel) && load_acquire(&channel->state) == (ASKING | QUEUED);
}

int cml_unbounded_receive(Host *host, Unbounded *channel, void *out)
{
    const unsigned state = atomic_load(&channel->state);
    if (unlikely(state & QUEUED) && is_spoken_for(channel)) {
        hazard_clear(&host->hazard);
        return CML_AGAIN;
    }
    perturb();
    step_aside_if_crowded(host);
    const int status = take(host, channel, out, state & CLOSED);
    /* It may be empty only because it has since been closed and drained. */
    perturb();
    return status == CML_AGAIN && load_acquire(&channel->state) & CLOSED ? take(host, channel, out, true) : status;
}

int cml_unbounded_receive_at(Host *host, Unbounded *channel, void *out, Segment *segment, uint64_t ticket,
                             Receiver *otherwise)
{
    if (!cml_tickets_confirm(host, &segment->tickets[RECEIVE], ticket))
        return otherwise(host, channel, out);
    copy_value(out, segment->values + ticket * channel->channel.size, channel->channel.size);
    hazard_clear(&host->hazard);
    race_acquire(channel);
    return CML_OK;
}

/* Does the sender's four steps, for several tickets at once. */
static size_t send_run(Host *host, Unbounded *channel, const char *values, size_t count)
{
    if (load_acquire(&channel->state) != 0)
        return 0;
    race_release(channel);
    const Span span = cml_span_reserve(host, &channel->segments, channel->channel.size, count);
    const unsigned state = atomic_load(&channel->state);
    perturb();
    if (unlikely(state & ASKING))
        object_retain(&channel->channel.object);
    const size_t sent = state & CLOSED ? 0 : cml_span_fill(span, values, channel->channel.size);
    hazard_clear(&host->hazard);
    if (unlikely(state & ASKING)) {
        serve_or_request(host, channel);
        object_release(&channel->channel.object);
    }
    return sent;
}

static size_t move_run(Host *host, Channel *base, Side side, char *values, size_t count)
{
    Unbounded *channel = (Unbounded *)base;
    step_aside_if_crowded(host);
    if (side == SEND)
        return send_run(host, channel, values, count);
    if (atomic_load(&channel->state) & QUEUED)
        return 0;
    const size_t received = cml_span_take(host, &channel->segments, values, base->size, count);
    if (received > 0)
        race_acquire(channel);
    return received;
}

static ChannelState inspect(Host *host, Channel *base)
{
    Unbounded *channel = (Unbounded *)base;
    return (ChannelState){cml_span_total(host, &channel->segments), CML_UNBOUNDED,
                          load_acquire(&channel->state) & CLOSED};
}

bool cml_unbounded_peek(Host *host, Unbounded *channel)
{
    const unsigned state = load_acquire(&channel->state);
    if (state & QUEUED && is_spoken_for(channel))
        return false;
    return cml_segments_peek(host, &channel->segments, false) || load_acquire(&channel->state) & CLOSED;
}

static bool peek(Host *host, const cml_event *event)
{
    return side_of(event) == SEND || cml_unbounded_peek(host, event->object_);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    if (side_of(event) == SEND)
        return unbounded_send(host, event->object_, event->data_);
    return again_as_not_ready(cml_unbounded_receive(host, event->object_, event->data_));
}

/* A peek counts a sender that has only taken its ticket. If that sender's cell is broken, the value in the next cell
 * may be newer than the peek. */
static ssize_t take_in_order(Host *host, const cml_event *event)
{
    Unbounded *channel = event->object_;
    if (unlikely(atomic_load(&channel->state) & QUEUED) && is_spoken_for(channel))
        return NOT_READY;
    step_aside_if_crowded(host);
    const ssize_t result = cml_segments_take_once(host, &channel->segments, event->data_, channel->channel.size);
    if (result == CML_OK)
        race_acquire(channel);
    return result == NOT_READY && load_acquire(&channel->state) & CLOSED ? attempt(host, event) : result;
}

static bool enrol(Host *host, Offer *offer)
{
    Unbounded *channel = (Unbounded *)offer->object;
    List woken;
    list_init(&woken);
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    const unsigned state = load_relaxed(&channel->state);
    bool must_wait = state == (ASKING | QUEUED);
    if (state == 0) {
        atomic_store(&channel->state, ASKING);
        perturb();
        must_wait = !cml_segments_peek(host, &channel->segments, true);
    }
    if (must_wait)
        wait_list_add(&channel->waiters, offer);
    if (must_wait && unlikely(offer->outranks)) {
        store_relaxed(&channel->is_outranking, true);
        fence_light(); /* pairs with the heavy fence in serve_or_request */
        if (has_requests(channel))
            serve(host, channel, &woken);
    }
    leave(host, channel, &woken);
    return must_wait;
}

static void withdraw(Host *host, Offer *offer)
{
    Unbounded *channel = (Unbounded *)offer->object;
    List woken;
    list_init(&woken);
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    if (unlikely(has_requests(channel)))
        serve(host, channel, &woken);
    wait_list_leave(offer);
    leave(host, channel, &woken);
}

static bool seal(Host *host, Object *object, List *woken)
{
    Unbounded *channel = (Unbounded *)object;
    object_retain(object);
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    const bool was_closed = atomic_fetch_or(&channel->state, CLOSED) & CLOSED;
    perturb();
    serve(host, channel, woken);
    leave(host, channel, woken);
    object_release(object);
    return !was_closed;
}

static int close_channel(Object *object)
{
    return cml_close_with(object, seal);
}

static void *take_leftover(void *arg)
{
    Unbounded *channel = arg;
    return cml_segments_take_leftover(&channel->segments, channel->channel.size);
}

static void free_channel(void *arg)
{
    Unbounded *channel = arg;
    cml_segments_destroy(&channel->segments);
    memory_free(channel);
}

static void destroy(Object *object)
{
    race_acquire(object);
    cml_drop_each(object, ((Channel *)object)->drop, take_leftover, free_channel);
}

/* A send is always ready, so it is never offered. */
static const Source sending = {peek, attempt, NULL, NULL, .purpose = "to send to"};
static const Source receiving = {
    peek, attempt, enrol, withdraw, .purpose = "to receive from", .attempt_in_order = take_in_order};
const ChannelKind cml_unbounded_kind = {
    .kind = {.give = &sending,
             .take = &receiving,
             .close = close_channel,
             .destroy = destroy,
             .discard = cml_channel_discard,
             .allows_lookouts = true},
    .move_run = move_run,
    .inspect = inspect,
};

Channel *cml_unbounded_new(Host *host, size_t size)
{
    Unbounded *channel = memory_new(sizeof *channel, 0, 0);
    if (!channel || !cml_segments_init(host, &channel->segments, size)) {
        memory_free(channel);
        return NULL;
    }
    object_init(&channel->channel.object, &cml_unbounded_kind.kind, NULL);
    atomic_init(&channel->state, 0);
    channel->can_be_quick = size <= SMALL_VALUE && cml_fences_are_asymmetric;
    lock_init(&host->locker, &channel->lock);
    wait_list_init(&channel->waiters, &channel->lock);
    atomic_init(&channel->is_outranking, false);
    atomic_init(&channel->requests, 0);
    atomic_init(&channel->requests_served, 0);
    return &channel->channel;
}
