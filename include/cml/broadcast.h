/* Broadcasts: channels that deliver every value to every subscriber.
 *
 * Both ends are a cml_chan(T), and work with every channel call and event. Receiving on the sending end, or sending on
 * a subscription, returns -ENOTSUP. A value sent while there is no subscriber is discarded. */
#ifndef CML_BROADCAST_H
#define CML_BROADCAST_H

#include "channel.h"

/* A capacity that makes cml_chan_new act as cml_broadcast_new(T, CML_UNBOUNDED). Copies cannot all own one value, so
 * cml_chan_new_drop returns NULL if given a drop function; use cml_broadcast_new_counted. */
#define CML_BROADCAST (SIZE_MAX / 2 + 1)

/* Returns the sending end of a new broadcast, which the caller releases, or NULL for capacity 0 or without memory. A
 * send waits while any subscription has `capacity` unread values; with CML_UNBOUNDED it never waits. */
#define cml_broadcast_new(T, capacity) \
    ((cml_chan(T))cml_broadcast_new_raw(sizeof(T), (capacity), CML_BROADCAST_LABEL_(T)))

/* A broadcast capacity at which a send never waits, but first cuts off each subscription that has n or more unread
 * values. Those values are dropped, and the subscription's later receives return -ENOBUFS. */
#define CML_CUT_OFF_AT(n) (CML_BROADCAST | (size_t)(n))

/* Like cml_broadcast_new, where T points to a struct that counts its references in the atomic_size_t member `counter`.
 * A successful send turns the sender's reference into one reference for each subscription, which the receiver then
 * owns. drop(pointer to value) must release one reference, and is called for each reference that nobody receives. */
#define cml_broadcast_new_counted(T, capacity, counter, drop) \
    ((cml_chan(T))cml_broadcast_new_counted_raw((capacity), CML_COUNTER_(T, counter), (drop), CML_BROADCAST_LABEL_(T)))

/* Returns a channel that receives every later value, and then the broadcast's close. ch is either end of a broadcast.
 * The caller releases the subscription. Threads that share a subscription divide its values. Closing or freeing it
 * drops its unread values and unblocks senders. Returns NULL for other channels, or without memory. Never waits. */
#define cml_subscribe(ch) CML_LIKE_CHANNEL_(cml_subscribe_raw, ch, "the subscription made at " CML_HERE_)

#define CML_BROADCAST_LABEL_(T) "the broadcast of " #T " made at " CML_HERE_

CML_API_ void *cml_broadcast_new_raw(size_t size, size_t capacity, const char *label);
CML_API_ void *cml_broadcast_new_counted_raw(size_t capacity, size_t counter_offset, void (*drop)(void *),
                                             const char *label);
CML_API_ void *cml_subscribe_raw(void *ch, const char *label);

#endif
