/* What a call at one end of a broadcast does for the threads that wait at the other end. */
#include "channel/broadcast/broadcast.h"

static void stop_awaiting(Subscription *subscription)
{
    list_init(list_remove(&subscription->link));
}

void cml_broadcast_refuse_receivers(Host *host, Subscription *subscription, List *woken)
{
    channel_refuse_all(host, &subscription->channel, RECEIVE, &subscription->receivers, woken);
    stop_awaiting(subscription);
}

void cml_broadcast_serve_receivers(Host *host, Broadcast *broadcast, List *woken)
{
    for (List *link = broadcast->awaited.next; link != &broadcast->awaited;) {
        Subscription *subscription = CONTAINER_OF(link, Subscription, link);
        link = link->next;
        for (Offer *offer = NULL;
             unread(subscription) > 0 && (offer = wait_list_claim_first(host, &subscription->receivers));) {
            backlog_read_one(&broadcast->backlog, &subscription->cursor, offer->data);
            offer_commit_to(woken, offer, CML_OK);
        }
        if (wait_list_is_empty(&subscription->receivers))
            stop_awaiting(subscription);
    }
}

void cml_broadcast_add_references(const Broadcast *broadcast, const char *values, size_t count)
{
    const size_t others = load_relaxed(&broadcast->subscribers) - 1;
    for (size_t i = 0; i < count && others > 0; i++) {
        char *counted = NULL;
        copy_value(&counted, values + i * sizeof counted, sizeof counted);
        if (counted)
            atomic_fetch_add_explicit(counter_of(broadcast, counted), others, memory_order_relaxed);
    }
}

/* With no subscriber left the senders are only poked, since each may have a value to drop. */
void cml_broadcast_serve_senders(Host *host, Broadcast *broadcast, List *woken)
{
    const bool is_unheard = load_relaxed(&broadcast->subscribers) == 0;
    for (Offer *offer = NULL;
         (is_unheard || room(broadcast) > 0) && (offer = wait_list_claim_first(host, &broadcast->senders));) {
        if (is_unheard) {
            list_append(woken, &offer->thread->task.link);
            continue;
        }
        offer_retain_object(offer);
        offer_commit_to(woken, offer, publish(host, broadcast, offer->data, 1, woken) == 1 ? CML_OK : -ENOMEM);
    }
}
