#include "channel/rendezvous.h"

static bool is_closed(const Rendezvous *channel)
{
    return load_relaxed(&channel->waiters[SEND].length) == RENDEZVOUS_CLOSED;
}

/* Whether the opposite queue holds an offer of another thread. */
static bool has_partner(Rendezvous *channel, Side side, const Thread *self)
{
    /* Anybody who had come since the caller's last offer on this side would have met it. */
    WaitList *own = &channel->waiters[side];
    if (!wait_list_is_empty(own) && offer_of(own->offers.previous)->thread == self)
        return false;
    LIST_FOR_EACH (link, &channel->waiters[opposite(side)].offers)
        if (offer_of(link)->thread != self)
            return true;
    return false;
}

INLINE bool may_meet(const Offer *offer, Side side)
{
    Rendezvous *channel = (Rendezvous *)offer->object;
    return rendezvous_peek(channel, side) && (is_closed(channel) || has_partner(channel, side, offer->thread));
}

static bool may_send(const Offer *offer)
{
    return may_meet(offer, SEND);
}

static bool may_receive(const Offer *offer)
{
    return may_meet(offer, RECEIVE);
}

bool cml_rendezvous_enrol(Host *host, Rendezvous *channel, Side side, Offer *offer)
{
    return wait_list_enrol(host, &channel->waiters[side], offer, side == SEND ? may_send : may_receive);
}

static NOINLINE void withdraw_rest(Host *host, Offer *first, const Offer *last)
{
    for (Offer *offer = first; offer <= last; offer++)
        offer_withdraw(host, offer);
}

/* Withdrawing them now is much cheaper than meeting them later as stale offers. A thread that has not parked yet may
 * still be enrolling. */
void cml_rendezvous_clear_leftovers(Host *host, Offer *claimed)
{
    Thread *thread = claimed->thread;
    if (thread->wait.leftovers != LEFTOVERS_LISTED || !context_is_saved(&thread->context)) {
        offer_retain_object(claimed);
        return;
    }
    perturb();
    thread->wait.leftovers = LEFTOVERS_NONE;
    /* The last takes the place of the claimed one, which spares the loop a branch that cannot be predicted. */
    Offer *last = thread->wait.offers + thread->wait.offer_count - 1;
    for (Offer *next = thread->wait.offers; next != last; next++) {
        Offer *offer = next == claimed ? last : next;
        if (unlikely(!load_acquire(&offer->queued)))
            continue;
        if (unlikely(!lock_biased(&host->locker, offer->list->lock, RANK_SOURCE))) {
            withdraw_rest(host, next, last);
            return;
        }
        wait_list_leave(offer);
        unlock_biased(&host->locker, RANK_SOURCE);
    }
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return rendezvous_peek(event->object_, side_of(event));
}

static bool probe(Host *host, const cml_event *event)
{
    Rendezvous *channel = event->object_;
    WaitList *partners = &channel->waiters[opposite(side_of(event))];
    const bool biased = lock(&host->locker, &channel->lock, RANK_SOURCE);
    while (!list_is_empty(&partners->offers) &&
           wait_list_drop_if_stale(host, partners, offer_of(partners->offers.next))) {
    }
    const bool is_ready = rendezvous_peek(channel, side_of(event));
    unlock_as(&host->locker, &channel->lock, RANK_SOURCE, biased);
    return is_ready;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    return again_as_not_ready(rendezvous_attempt(host, event->object_, side_of(event), event->data_));
}

static bool seal(Host *host, Object *object, List *woken)
{
    Rendezvous *channel = (Rendezvous *)object;
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    const bool was_closed = is_closed(channel);
    for (Side side = SEND; side <= RECEIVE && !was_closed; side++) {
        /* The offers move aside first, so that no peek finds the channel neither ready nor closed. */
        WaitList *queue = &channel->waiters[side];
        WaitList refused;
        wait_list_init(&refused, &channel->lock);
        list_splice(&refused.offers, &queue->offers);
        store_relaxed(&refused.length, load_relaxed(&queue->length));
        store_release(&queue->length, RENDEZVOUS_CLOSED);
        perturb();
        channel_refuse_all(host, &channel->channel, side, &refused, woken);
    }
    unlock(&host->locker, &channel->lock, RANK_SOURCE);
    return !was_closed;
}

static int close_channel(Object *object)
{
    return cml_close_with(object, seal);
}

/* Whoever sees a call's effect here has taken the lock after it, or was woken after it: nobody is still inside. */
static void destroy(Object *object)
{
    memory_free(object);
}

static ChannelState inspect(Host *host, Channel *base)
{
    Rendezvous *channel = (Rendezvous *)base;
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    const ChannelState state = {.is_closed = is_closed(channel)};
    unlock(&host->locker, &channel->lock, RANK_SOURCE);
    return state;
}

const Source cml_rendezvous_sources[2] = {
    {peek, attempt, rendezvous_enrol_sender, cml_wait_list_withdraw, .purpose = "to send to", .probe = probe},
    {peek, attempt, rendezvous_enrol_receiver, cml_wait_list_withdraw, .purpose = "to receive from", .probe = probe},
};
const ChannelKind cml_rendezvous_kind = {
    .kind = {.give = &cml_rendezvous_sources[SEND],
             .take = &cml_rendezvous_sources[RECEIVE],
             .close = close_channel,
             .destroy = destroy,
             .discard = cml_channel_discard,
             .allows_lookouts = true},
    .inspect = inspect,
};

Channel *cml_rendezvous_new(Host *host)
{
    Rendezvous *channel = memory_new(sizeof *channel, 0, 0);
    if (!channel)
        return NULL;
    object_init(&channel->channel.object, &cml_rendezvous_kind.kind, NULL);
    lock_init(&host->locker, &channel->lock);
    for (Side side = SEND; side <= RECEIVE; side++) {
        channel->passed_over[side] = 0;
        wait_list_init(&channel->waiters[side], &channel->lock);
    }
    return &channel->channel;
}
