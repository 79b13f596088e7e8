/* Many values in one call, on any channel.
 *
 * A batch moves from the start of its array, in order, and may stop short as read and write do. A positive result is
 * the number of values that have changed hands, and a status means that none has. A count of 0 returns 0. A NULL array,
 * or one of more than SSIZE_MAX bytes, returns -EINVAL. Other threads' values may come between those of a batch. */
#ifndef CML_BATCH_H
#define CML_BATCH_H

#include "channel.h"

/* Waits to send the first value, and then sends as many as need no wait. Returns CML_CLOSED after cml_close. */
#define cml_send_n(ch, values, count) cml_send_n_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count))

/* Waits to receive one value into the array, and then receives as many as need no wait. Once the channel is closed and
 * empty it zeroes out[0] and returns CML_CLOSED; a batch that the close cuts short zeroes the place after its last. */
#define cml_recv_n(ch, out, count) cml_recv_n_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out), (count))

/* As cml_send_n, but returns CML_AGAIN where that would block. It is not a wait. */
#define cml_try_send_n(ch, values, count) cml_try_send_n_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count))

/* As cml_recv_n, but returns CML_AGAIN where that would block. It is not a wait. */
#define cml_try_recv_n(ch, out, count) cml_try_recv_n_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out), (count))

/* cml_send_n as an event. It reads the values at the commit. */
#define cml_on_send_n(ch, values, count) cml_on_send_n_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count))

/* cml_recv_n as an event. */
#define cml_on_recv_n(ch, out, count) cml_on_recv_n_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out), (count))

/* Waits to send all the values, and returns CML_OK or the status that stopped it. Either way *sent, unless sent is
 * NULL, is the number handed over; the caller still owns the others. In a branch it commits at its first value. */
#define cml_send_all(ch, values, count, sent) cml_send_all_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count), (sent))

CML_API_ ssize_t cml_send_n_raw(void *ch, const void *values, size_t count) CML_CHECKED_;
CML_API_ ssize_t cml_recv_n_raw(void *ch, void *out, size_t count) CML_CHECKED_;
CML_API_ ssize_t cml_try_send_n_raw(void *ch, const void *values, size_t count) CML_CHECKED_;
CML_API_ ssize_t cml_try_recv_n_raw(void *ch, void *out, size_t count) CML_CHECKED_;
CML_API_ cml_event cml_on_send_n_raw(void *ch, const void *values, size_t count) CML_CHECKED_;
CML_API_ cml_event cml_on_recv_n_raw(void *ch, void *out, size_t count) CML_CHECKED_;
CML_API_ int cml_send_all_raw(void *ch, const void *values, size_t count, size_t *sent) CML_CHECKED_;

#endif
