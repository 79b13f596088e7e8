#include "sources/rendezvous.h"

bool cml_rendezvous_has_partner(Rendezvous *channel, Side side, const Thread *self)
{
    /* Anybody who had come since the caller's last offer on this side would have met it. */
    Queue *own = &channel->waiters[side];
    if (!queue_is_empty(own) && offer_of(own->offers.previous)->thread == self)
        return false;
    LIST_FOR_EACH (link, &channel->waiters[opposite(side)].offers)
        if (offer_of(link)->thread != self)
            return true;
    return false;
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return rendezvous_peek(event->object_, side_of(event));
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    return again_as_not_ready(rendezvous_attempt(host, event->object_, side_of(event), event->data_));
}

static bool enrol(Host *host, Offer *offer)
{
    return rendezvous_enrol(host, (Rendezvous *)offer->object, side_of_offer(offer), offer);
}

static void withdraw(Host *host, Offer *offer)
{
    rendezvous_withdraw(host, (Rendezvous *)offer->object, side_of_offer(offer), offer);
}

static int close_channel(Object *object)
{
    Rendezvous *channel = (Rendezvous *)object;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    race_release(channel);
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    const bool was_closed = load_relaxed(&channel->closed);
    store_relaxed(&channel->closed, true);
    cml_channel_refuse_all(host, &channel->channel, SEND, &channel->waiters[SEND], &woken);
    cml_channel_refuse_all(host, &channel->channel, RECEIVE, &channel->waiters[RECEIVE], &woken);
    unlock(&host->locker, &channel->lock, RANK_SOURCE);
    wake_all(host, &woken);
    return was_closed ? CML_CLOSED : CML_OK;
}

/* Whoever sees a call's effect here has taken the lock after it, or was woken after it: nobody is still inside. */
static void destroy(Object *object)
{
    memory_free(object);
}

static const Source sending = {peek, attempt, enrol, withdraw, "to send to", NULL};
static const Source receiving = {peek, attempt, enrol, withdraw, "to receive from", NULL};
const Kind cml_rendezvous_kind = {.give = &sending, .take = &receiving, .close = close_channel, .destroy = destroy};

Channel *cml_rendezvous_new(Host *host)
{
    Rendezvous *channel = memory_new(sizeof *channel, 0, 0);
    if (!channel)
        return NULL;
    object_init(&channel->channel.object, &cml_rendezvous_kind, NULL);
    lock_init(&host->locker, &channel->lock);
    queue_init(&channel->waiters[SEND]);
    queue_init(&channel->waiters[RECEIVE]);
    atomic_init(&channel->closed, false);
    return &channel->channel;
}
