/* MVars: cells that are empty or hold one value. Waiters are served in order. */
#ifndef CML_MVAR_H
#define CML_MVAR_H

#include "channel.h"

/* The type of an MVar of T. */
#define cml_mvar(T) CML_HANDLE_(T, 3)

/* Returns a new, empty MVar that the caller releases, or NULL without memory. */
#define cml_mvar_new(T) cml_mvar_new_drop(T, NULL)

/* Like cml_mvar_new, but calls drop(pointer to value) for a value that is taken into NULL, or remains when the MVar is
 * freed. */
#define cml_mvar_new_drop(T, drop) \
    ((cml_mvar(T))cml_mvar_new_raw(sizeof(T), (drop), "the MVar of " #T " made at " CML_HERE_))

/* Waits until the MVar is empty, and fills it. Only CML_OK transfers the value. */
#define cml_mvar_put(mv, ...) cml_send_raw(CML_KIND_(mv, 3), CML_VALUE_(mv, __VA_ARGS__))

/* Waits for a value and moves it to *out, which the caller then owns. Drops the value if out is NULL. */
#define cml_mvar_take(mv, out) cml_recv_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))

/* Waits for a value and copies it to *out, unless out is NULL. The MVar keeps the value. Every waiting reader sees the
 * next put, even if a taker came first. */
#define cml_mvar_read(mv, out) cml_mvar_read_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))

/* Waits for a value and atomically exchanges it with *value. After CML_OK the caller owns the old value. */
#define cml_mvar_swap(mv, value) cml_mvar_swap_raw(CML_KIND_(mv, 3), CML_OUT_(mv, value))

/* Like cml_mvar_put and cml_mvar_take, but return CML_AGAIN instead of waiting. */
#define cml_mvar_try_put(mv, ...) cml_try_send_raw(CML_KIND_(mv, 3), CML_VALUE_(mv, __VA_ARGS__))
#define cml_mvar_try_take(mv, out) cml_try_recv_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))

/* The four waits as events. The put takes a pointer to the value, which is read when the event commits. */
#define cml_on_mvar_put(mv, ...) cml_event_(CML_GIVE_, CML_KIND_(mv, 3), CML_IN_(mv, __VA_ARGS__), 0)
#define cml_on_mvar_take(mv, out) cml_take_event_(CML_KIND_(mv, 3), CML_OUT_(mv, out))
#define cml_on_mvar_read(mv, out) cml_on_mvar_read_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))
#define cml_on_mvar_swap(mv, value) cml_on_mvar_swap_raw(CML_KIND_(mv, 3), CML_OUT_(mv, value))

/* Returns whether the MVar was full a moment ago, or false for NULL. Never waits. */
#define cml_mvar_is_full(mv) (cml_chan_length_raw(CML_KIND_(mv, 3)) > 0)

CML_API_ void *cml_mvar_new_raw(size_t size, void (*drop)(void *), const char *label);
CML_API_ int cml_mvar_read_raw(void *mv, void *out) CML_CHECKED_;
CML_API_ int cml_mvar_swap_raw(void *mv, void *value) CML_CHECKED_;
CML_API_ cml_event cml_on_mvar_read_raw(void *mv, void *out) CML_CHECKED_;
CML_API_ cml_event cml_on_mvar_swap_raw(void *mv, void *value) CML_CHECKED_;

#endif
