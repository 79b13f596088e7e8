/* Channels and ivars. Values are copied, and a value of the wrong type does not compile. Constructors return a
 * reference that the caller releases, or NULL without memory. */
#ifndef CML_CHANNEL_H
#define CML_CHANNEL_H

#include "event.h"

/* The capacity of a channel whose sends never block. */
#define CML_UNBOUNDED SIZE_MAX

/* The type of a channel of T. */
#define cml_chan(T) CML_HANDLE_(T, 1)

/* Creates a channel that buffers up to `capacity` values. At capacity 0 a send waits for a receiver. */
#define cml_chan_new(T, capacity) cml_chan_new_drop(T, capacity, NULL)

/* Like cml_chan_new, but calls drop(pointer to value) for each value that is received into NULL, or remains when the
 * channel is freed. */
#define cml_chan_new_drop(T, capacity, drop) \
    ((cml_chan(T))cml_chan_new_raw(sizeof(T), (capacity), (drop), "the channel of " #T " made at " CML_HERE_))

/* Waits to send a value, which is transferred only on CML_OK. Returns CML_CLOSED after cml_close. */
#define cml_send(ch, ...) cml_send_raw(CML_KIND_(ch, 1), CML_VALUE_(ch, __VA_ARGS__))

/* Waits to receive a value into *out, or drops the value if out is NULL. If the channel is closed and empty, zeroes
 * *out and returns CML_CLOSED. Other failures leave *out unchanged. */
#define cml_recv(ch, out) cml_recv_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out))

/* Like cml_send, but returns CML_AGAIN instead of waiting. */
#define cml_try_send(ch, ...) cml_try_send_raw(CML_KIND_(ch, 1), CML_VALUE_(ch, __VA_ARGS__))

/* Like cml_recv, but returns CML_AGAIN instead of waiting. */
#define cml_try_recv(ch, out) cml_try_recv_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out))

/* cml_send as an event. Takes a pointer to the value, which is read when the event commits. */
#define cml_on_send(ch, ...) cml_event_(CML_GIVE_, CML_KIND_(ch, 1), CML_IN_(ch, __VA_ARGS__), 0)

/* cml_recv as an event. */
#define cml_on_recv(ch, out) cml_take_event_(CML_KIND_(ch, 1), CML_OUT_(ch, out))

/* Returns the number of buffered values, which is always 0 for a rendezvous. For a broadcast's sending end, returns the
 * most that any subscription has unread. While other calls are in progress the number is an estimate, and does not show
 * that any has finished.
 *
 * This query and the next two never wait, and treat NULL as an empty, closed channel. */
#define cml_chan_length(ch) cml_chan_length_raw(CML_KIND_(ch, 1))

/* Returns the channel's capacity: CML_UNBOUNDED for CML_BROADCAST, and the broadcast's capacity for a subscription. */
#define cml_chan_capacity(ch) cml_chan_capacity_raw(CML_KIND_(ch, 1))

/* Returns whether the channel is closed. It may still hold values. */
#define cml_chan_is_closed(ch) cml_chan_is_closed_raw(CML_KIND_(ch, 1))

/* The type of an ivar of T: a cell that is written once and read any number of times. */
#define cml_ivar(T) CML_HANDLE_(T, 2)

/* Creates an unwritten ivar. */
#define cml_ivar_new(T) cml_ivar_new_drop(T, NULL)

/* Like cml_ivar_new, but the ivar owns a written value, and calls drop(pointer to value) when it is freed. Readers
 * borrow the value while they keep the ivar. A write that returns CML_ALREADY transfers nothing. */
#define cml_ivar_new_drop(T, drop) \
    ((cml_ivar(T))cml_ivar_new_raw(sizeof(T), (drop), "the ivar of " #T " made at " CML_HERE_))

/* Writes the ivar without waiting. A second write fails the calling thread, as cml_fail does. */
#define cml_ivar_put(iv, ...) cml_ivar_put_raw(CML_KIND_(iv, 2), CML_VALUE_(iv, __VA_ARGS__))

/* Like cml_ivar_put, but a second write returns CML_ALREADY. */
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
