#include "channel/rendezvous.h"

static bool is_closed(const Rendezvous *channel)
{
    return load_relaxed(&channel->waiters[SEND].length) == RENDEZVOUS_CLOSED;
}

/* Whether the opposite queue holds an offer of another thread. */
static bool has_partner(Rendezvous *channel, Side side, const Thread *self)
{
    /* Any partner that had come since the caller's last offer on this side would have met that offer. */
    WaitList *own = &channel->waiters[side];
    if (!wait_list_is_empty(own) && offer_of(own->offers.previous)->thread == self)
        return false;
    LIST_FOR_EACH (link, &channel->waiters[opposite(side)].offers)
        if (offer_of(link)->thread != self)
            return true;
    return false;
}

/* Rings and drops the lookouts of one side, under the lock. */
static NOINLINE void ring_lookouts(Host *host, Rendezvous *channel, Side side)
{
    for (List *link = channel->lookouts.offers.next; link != &channel->lookouts.offers;) {
        Offer *offer = offer_of(link);
        link = link->next;
        if (rendezvous_side_of(offer) == side)
            (void)wait_list_drop_if_stale(host, &channel->lookouts, offer);
    }
    if (wait_list_is_empty(&channel->lookouts)) {
        channel->may_have_lookouts = false;
        cml_lock_allow_bias(&channel->lock);
    }
}

/* A try's offer is gone before anybody could answer a bell. And were it to ring, two notifiers that face each other
 * would wake each other for ever, since each answers its bell with a try. */
static bool is_news_to_lookouts(const Offer *offer)
{
    return !offer->thread->wait.is_trying;
}

bool cml_rendezvous_enrol(Host *host, Rendezvous *channel, Side side, Offer *offer)
{
    const bool biased = lock(&host->locker, &channel->lock, RANK_SOURCE);
    const bool may_meet =
        rendezvous_peek(channel, side) && (is_closed(channel) || has_partner(channel, side, offer->thread));
    if (!may_meet) {
        wait_list_add(&channel->waiters[side], offer);
        if (unlikely(channel->may_have_lookouts) && is_news_to_lookouts(offer))
            ring_lookouts(host, channel, opposite(side));
    }
    unlock_as(&host->locker, &channel->lock, RANK_SOURCE, biased);
    return !may_meet;
}

static bool has_news_for(const Rendezvous *channel, const Offer *lookout)
{
    LIST_FOR_EACH (link, &channel->waiters[opposite(rendezvous_side_of(lookout))].offers)
        if (is_news_to_lookouts(offer_of(link)))
            return true;
    return is_closed(channel);
}

static bool enrol_lookout(Host *host, Offer *offer)
{
    Rendezvous *channel = (Rendezvous *)offer->object;
    cml_lock_contend(&host->locker, &channel->lock);
    const bool must_wait = !has_news_for(channel, offer);
    if (must_wait) {
        wait_list_add(&channel->lookouts, offer);
        channel->may_have_lookouts = true;
        cml_lock_forbid_bias(&channel->lock);
    }
    unlock_as(&host->locker, &channel->lock, RANK_SOURCE, false);
    return must_wait;
}

static NOINLINE void withdraw_rest(Host *host, Offer *first, const Offer *last)
{
    for (Offer *offer = first; offer <= last; offer++)
        offer_withdraw(host, offer);
}

/* Withdrawing the other offers now is much cheaper than meeting them later as stale offers. A thread that has not
 * parked yet may still be enrolling, so such a thread withdraws its own. */
void cml_rendezvous_clear_leftovers(Host *host, Offer *claimed)
{
    Thread *thread = claimed->thread;
    if (thread->wait.leftovers != LEFTOVERS_LISTED || !context_is_saved(&thread->context)) {
        offer_retain_object(claimed);
        return;
    }
    perturb();
    thread->wait.leftovers = LEFTOVERS_NONE;
    /* The last offer takes the place of the claimed offer, which spares the loop a branch that cannot be predicted. */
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
    wait_list_commit_all(host, &channel->lookouts, CML_CLOSED, woken); /* only rings them, as they are all stale */
    unlock(&host->locker, &channel->lock, RANK_SOURCE);
    return !was_closed;
}

static int close_channel(Object *object)
{
    return cml_close_with(object, seal);
}

/* The lock needs no draining: whoever sees a call's effect has taken the lock after that call, or was woken after the
 * call unlocked. */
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
             .allows_lookouts = true,
             .enrol_lookout = enrol_lookout},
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
    channel->may_have_lookouts = false;
    wait_list_init(&channel->lookouts, &channel->lock);
    return &channel->channel;
}
