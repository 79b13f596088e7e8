/* Batches: many values in one call, on any channel.
 *
 * A batch transfers values in order from the start of its array, and may stop short, like read and write. A positive
 * result is the number of values transferred; a negative status means that none was. A count of 0 returns 0. An array
 * that is NULL or exceeds SSIZE_MAX bytes returns -EINVAL. Other threads' values may come between a batch's values. */
#ifndef CML_BATCH_H
#define CML_BATCH_H

#include "channel.h"

/* Waits to send the first value, then sends as many as it can without waiting. Returns CML_CLOSED after cml_close. */
#define cml_send_n(ch, values, count) cml_send_n_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count))

/* Waits to receive one value, then receives as many as it can without waiting. If the channel is closed and empty,
 * zeroes out[0] and returns CML_CLOSED. If the close cuts a batch short, the element after the last value is zeroed. */
#define cml_recv_n(ch, out, count) cml_recv_n_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out), (count))

/* Like cml_send_n, but returns CML_AGAIN instead of waiting. */
#define cml_try_send_n(ch, values, count) cml_try_send_n_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count))

/* Like cml_recv_n, but returns CML_AGAIN instead of waiting. */
#define cml_try_recv_n(ch, out, count) cml_try_recv_n_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out), (count))

/* cml_send_n as an event. The values are read when the event commits. */
#define cml_on_send_n(ch, values, count) cml_on_send_n_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count))

/* cml_recv_n as an event. */
#define cml_on_recv_n(ch, out, count) cml_on_recv_n_raw(CML_KIND_(ch, 1), CML_OUT_(ch, out), (count))

/* Waits to send all the values, and returns CML_OK or the status that stopped it. Either way, stores the number
 * transferred in *sent unless sent is NULL; the caller still owns the rest. In a branch, the first value commits. */
#define cml_send_all(ch, values, count, sent) cml_send_all_raw(CML_KIND_(ch, 1), CML_IN_(ch, values), (count), (sent))

CML_API_ ssize_t cml_send_n_raw(void *ch, const void *values, size_t count) CML_CHECKED_;
CML_API_ ssize_t cml_recv_n_raw(void *ch, void *out, size_t count) CML_CHECKED_;
CML_API_ ssize_t cml_try_send_n_raw(void *ch, const void *values, size_t count) CML_CHECKED_;
CML_API_ ssize_t cml_try_recv_n_raw(void *ch, void *out, size_t count) CML_CHECKED_;
CML_API_ cml_event cml_on_send_n_raw(void *ch, const void *values, size_t count) CML_CHECKED_;
CML_API_ cml_event cml_on_recv_n_raw(void *ch, void *out, size_t count) CML_CHECKED_;
CML_API_ int cml_send_all_raw(void *ch, const void *values, size_t count, size_t *sent) CML_CHECKED_;

#endif
