/* Broadcasts: channels whose every subscriber gets every value.
 *
 * Both ends are a cml_chan(T), and work with every call and event on channels. Receiving on the sending end, or
 * sending on a subscription, returns -ENOTSUP. A value that is sent while there is no subscriber goes to nobody. */
#ifndef CML_BROADCAST_H
#define CML_BROADCAST_H

#include "channel.h"

/* As the capacity in cml_chan_new: cml_broadcast_new(T, CML_UNBOUNDED). Copies of one value cannot each own it, so
 * cml_chan_new_drop with a drop function returns NULL: see cml_broadcast_new_counted. */
#define CML_BROADCAST (SIZE_MAX / 2 + 1)

/* The sending end of a new broadcast, which the caller releases. A send waits while some subscription has `capacity`
 * values unread; CML_UNBOUNDED never waits. NULL for capacity 0, and when out of memory. */
#define cml_broadcast_new(T, capacity) \
    ((cml_chan(T))cml_broadcast_new_raw(sizeof(T), (capacity), CML_BROADCAST_LABEL_(T)))

/* As the capacity of a broadcast: a send never waits, but first cuts off each subscription that has n values or more
 * unread. Those values are dropped, and from then on the subscription's receives return -ENOBUFS. */
#define CML_CUT_OFF_AT(n) (CML_BROADCAST | (size_t)(n))

/* As cml_broadcast_new, where T points to a struct that counts its references in the atomic_size_t member `counter`.
 * A send that returns CML_OK takes the sender's reference, and makes it one for each subscription. A receiver owns the
 * one that it gets. drop(pointer to value) must give up one: it is called for each that nobody receives. */
#define cml_broadcast_new_counted(T, capacity, counter, drop) \
    ((cml_chan(T))cml_broadcast_new_counted_raw((capacity), CML_COUNTER_(T, counter), (drop), CML_BROADCAST_LABEL_(T)))

/* A channel that receives each value sent from now on, and then the broadcast's close. The caller releases it. ch is
 * either end of a broadcast. Threads that share a subscription share out its values. Closing or freeing it drops what
 * it has not read, and lets senders go on. NULL for any other channel, and when out of memory. Never waits. */
#define cml_subscribe(ch) CML_LIKE_CHANNEL_(cml_subscribe_raw, ch, "the subscription made at " CML_HERE_)

#define CML_BROADCAST_LABEL_(T) "the broadcast of " #T " made at " CML_HERE_

CML_API_ void *cml_broadcast_new_raw(size_t size, size_t capacity, const char *label);
CML_API_ void *cml_broadcast_new_counted_raw(size_t capacity, size_t counter_offset, void (*drop)(void *),
                                             const char *label);
CML_API_ void *cml_subscribe_raw(void *ch, const char *label);

#endif
