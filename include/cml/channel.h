/* Channels and ivars. Handles are typed, values are copied, and a wrong type does not compile. */
#ifndef CML_CHANNEL_H
#define CML_CHANNEL_H

#include "event.h"

/* The capacity of a channel whose sends never block. */
#define CML_UNBOUNDED SIZE_MAX

/* The type of a channel of T. */
#define cml_chan(T) CML_HANDLE_(T, 1)

/* A new channel, which the caller releases. Capacity 0 is a rendezvous. NULL when out of memory. */
#define cml_chan_new(T, capacity) cml_chan_new_drop(T, capacity, NULL)

/* As cml_chan_new. drop(pointer to value) is called for each value that is received into NULL, or is inside
 * when the channel is freed. */
#define cml_chan_new_drop(T, capacity, drop) \
    ((cml_chan(T))cml_chan_new_raw(sizeof(T), (capacity), (drop), "the channel of " #T " made at " CML_HERE_))

/* Waits to send a value. Only CML_OK hands it over. Returns CML_CLOSED after cml_close. */
#define cml_send(ch, ...) cml_send_raw(CML_KIND_(ch, 1), CML_VALUE_(ch, __VA_ARGS__))

/* Waits to receive a value into *out, or to drop it if out is NULL. Once the channel is closed and empty it
 * zeroes *out and returns CML_CLOSED; any other failure leaves *out alone. */
#define cml_recv(ch, out) cml_recv_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out))

/* As cml_send, but returns CML_AGAIN where that would block. It is not a wait. */
#define cml_try_send(ch, ...) cml_try_send_raw(CML_KIND_(ch, 1), CML_VALUE_(ch, __VA_ARGS__))

/* As cml_recv, but returns CML_AGAIN where that would block. It is not a wait. */
#define cml_try_recv(ch, out) cml_try_recv_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out))

/* cml_send as an event. It takes a pointer to the value, and reads it at the commit. */
#define cml_on_send(ch, ...) cml_event_(CML_GIVE_, CML_KIND_(ch, 1), CML_IN_(ch, __VA_ARGS__), 0)

/* cml_recv as an event. */
#define cml_on_recv(ch, out) cml_take_event_(CML_KIND_(ch, 1), CML_OUT_(ch, out))

/* The next three never wait, and tell what was so a moment ago. A NULL channel is empty and closed.
 *
 * The values inside: always 0 for a rendezvous. On the sending end of a broadcast, the most that a subscription has
 * unread. While calls are in progress it is an estimate, and does not show that one of them is over. */
#define cml_chan_length(ch) cml_chan_length_raw(CML_KIND_(ch, 1))

/* The capacity that it was made with: CML_UNBOUNDED for CML_BROADCAST, and its broadcast's for a subscription. */
#define cml_chan_capacity(ch) cml_chan_capacity_raw(CML_KIND_(ch, 1))

/* Whether it has been closed. Values may still be inside. */
#define cml_chan_is_closed(ch) cml_chan_is_closed_raw(CML_KIND_(ch, 1))

/* The type of an ivar of T: a cell that is written once and read any number of times. */
#define cml_ivar(T) CML_HANDLE_(T, 2)

/* A new ivar, which the caller releases. NULL when out of memory. */
#define cml_ivar_new(T) cml_ivar_new_drop(T, NULL)

/* As cml_ivar_new. The ivar owns its value, and calls drop(pointer to value) when it is freed, if it was written.
 * Readers borrow the value for as long as they keep the ivar. A write that returns CML_ALREADY hands nothing over. */
#define cml_ivar_new_drop(T, drop) \
    ((cml_ivar(T))cml_ivar_new_raw(sizeof(T), (drop), "the ivar of " #T " made at " CML_HERE_))

/* Writes the ivar, never waiting. A second write fails the calling thread. */
#define cml_ivar_put(iv, ...) cml_ivar_put_raw(CML_KIND_(iv, 2), CML_VALUE_(iv, __VA_ARGS__))

/* As cml_ivar_put, but a second write returns CML_ALREADY. */
#define cml_ivar_try_put(iv, ...) cml_ivar_try_put_raw(CML_KIND_(iv, 2), CML_VALUE_(iv, __VA_ARGS__))

/* Waits for the write, and copies the value into *out unless out is NULL. */
#define cml_ivar_read(iv, out) cml_ivar_read_raw(CML_KIND_(iv, 2), CML_OUT_(iv, out))

/* cml_ivar_read as an event. */
#define cml_on_ivar(iv, out) cml_take_event_(CML_KIND_(iv, 2), CML_OUT_(iv, out))

CML_API_ void *cml_chan_new_raw(size_t size, size_t capacity, void (*drop)(void *), const char *label);
CML_API_ int cml_send_raw(void *ch, const void *value) CML_CHECKED_;
CML_API_ int cml_recv_raw(void *ch, void *out) CML_CHECKED_;
CML_API_ int cml_try_send_raw(void *ch, const void *value);
CML_API_ int cml_try_recv_raw(void *ch, void *out) CML_CHECKED_;
CML_API_ size_t cml_chan_length_raw(void *ch) CML_CHECKED_;
CML_API_ size_t cml_chan_capacity_raw(void *ch) CML_CHECKED_;
CML_API_ bool cml_chan_is_closed_raw(void *ch) CML_CHECKED_;
CML_API_ void *cml_ivar_new_raw(size_t size, void (*drop)(void *), const char *label);
CML_API_ void cml_ivar_put_raw(void *iv, const void *value);
CML_API_ int cml_ivar_try_put_raw(void *iv, const void *value);
CML_API_ int cml_ivar_read_raw(void *iv, void *out) CML_CHECKED_;

#endif
