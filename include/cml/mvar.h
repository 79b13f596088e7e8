/* MVars: cells that are empty or hold one value. Waiters are served in the order in which they came. */
#ifndef CML_MVAR_H
#define CML_MVAR_H

#include "channel.h"

/* The type of an MVar of T. */
#define cml_mvar(T) CML_HANDLE_(T, 3)

/* A new, empty MVar, which the caller releases. NULL when out of memory. */
#define cml_mvar_new(T) cml_mvar_new_drop(T, NULL)

/* As cml_mvar_new. drop(pointer to value) is called for a value that is taken into NULL, or is inside when the MVar is
 * freed. */
#define cml_mvar_new_drop(T, drop) \
    ((cml_mvar(T))cml_mvar_new_raw(sizeof(T), (drop), "the MVar of " #T " made at " CML_HERE_))

/* Waits until it is empty, and fills it. Only CML_OK hands the value over. */
#define cml_mvar_put(mv, ...) cml_send_raw(CML_KIND_(mv, 3), CML_VALUE_(mv, __VA_ARGS__))

/* Waits until it is full, and empties it into *out, which the caller then owns; or drops the value if out is NULL. */
#define cml_mvar_take(mv, out) cml_recv_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))

/* Waits until it is full, and copies the value into *out unless out is NULL. The MVar keeps the value. Each reader
 * that waits sees the next put, even if a taker came first. */
#define cml_mvar_read(mv, out) cml_mvar_read_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))

/* Waits until it is full, and exchanges its value with *value in one step. After CML_OK the caller owns the old one. */
#define cml_mvar_swap(mv, value) cml_mvar_swap_raw(CML_KIND_(mv, 3), CML_OUT_(mv, value))

/* As cml_mvar_put and cml_mvar_take, but return CML_AGAIN where those would block. They are not waits. */
#define cml_mvar_try_put(mv, ...) cml_try_send_raw(CML_KIND_(mv, 3), CML_VALUE_(mv, __VA_ARGS__))
#define cml_mvar_try_take(mv, out) cml_try_recv_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))

/* The four waits as events. The put takes a pointer to the value, and reads it at the commit. */
#define cml_on_mvar_put(mv, ...) cml_event_(CML_GIVE_, CML_KIND_(mv, 3), CML_IN_(mv, __VA_ARGS__), 0)
#define cml_on_mvar_take(mv, out) cml_take_event_(CML_KIND_(mv, 3), CML_OUT_(mv, out))
#define cml_on_mvar_read(mv, out) cml_on_mvar_read_raw(CML_KIND_(mv, 3), CML_OUT_(mv, out))
#define cml_on_mvar_swap(mv, value) cml_on_mvar_swap_raw(CML_KIND_(mv, 3), CML_OUT_(mv, value))

/* Whether it held a value a moment ago; false for NULL. Never waits. */
#define cml_mvar_is_full(mv) (cml_chan_length_raw(CML_KIND_(mv, 3)) > 0)

CML_API_ void *cml_mvar_new_raw(size_t size, void (*drop)(void *), const char *label);
CML_API_ int cml_mvar_read_raw(void *mv, void *out) CML_CHECKED_;
CML_API_ int cml_mvar_swap_raw(void *mv, void *value) CML_CHECKED_;
CML_API_ cml_event cml_on_mvar_read_raw(void *mv, void *out) CML_CHECKED_;
CML_API_ cml_event cml_on_mvar_swap_raw(void *mv, void *value) CML_CHECKED_;

#endif
