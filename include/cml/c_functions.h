/* Checks the types of the functions and arguments that C programs pass to libcml. Nothing here is for direct use.
 *
 * A call by name goes through a twin function with strict parameter types; see c_macros.h. A macro alone could not
 * separate the arguments, since a compound literal may contain commas. */
#ifndef CML_C_FUNCTIONS_H
#define CML_C_FUNCTIONS_H

/* The library itself defines functions of these names, and clang's analyzer loses track of a pointer in a union. */
#if !defined(__cplusplus) && !defined(CML_LIBRARY_) && !defined(__clang_analyzer__)

/* clang-format off */
CML_STRICT_(cml_fn_, cml_fn *value;);
CML_STRICT_(cml_group_fn_, int (*value)(cml_group *, void *););
CML_STRICT_(cml_update_fn_, int (*value)(void *, void *););
CML_STRICT_(cml_callback_, void (*value)(void *););
CML_STRICT_(cml_source_pointer_, const void *value; cml_fn *fn; void (*callback)(void *); void (*plain)(void););

#define CML_TWIN_(Result, name, parameters, arguments) \
    CML_INLINE_ Result name##_strict_ parameters { return name arguments; }
#define CML_CALL_TWIN_(name, ...) (__extension__ name##_strict_(__VA_ARGS__))

CML_TWIN_(CML_CHECKED_ int, cml_run, (cml_fn_ fn, cml_pointer_ arg, const cml_options *options),
          (fn.value, arg.value, options))
#define cml_run(...) CML_CALL_TWIN_(cml_run, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_explore, (cml_fn_ fn, cml_pointer_ arg, unsigned schedules, const cml_options *options),
          (fn.value, arg.value, schedules, options))
#define cml_explore(...) CML_CALL_TWIN_(cml_explore, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_spawn_raw,
          (const char *site, size_t size, const cml_spawn_options *options, cml_fn_ fn, cml_source_pointer_ arg),
          (site, size, options, fn.value, arg.value))
#define cml_spawn_raw(...) CML_CALL_TWIN_(cml_spawn_raw, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_group_spawn_raw,
          (const char *site, size_t copy, cml_group *group, cml_fn_ fn, cml_source_pointer_ arg),
          (site, copy, group, fn.value, arg.value))
#define cml_group_spawn_raw(...) CML_CALL_TWIN_(cml_group_spawn_raw, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_thread_start_raw,
          (const char *label, const char *site, size_t size, cml_thread **out, const cml_spawn_options *options,
           cml_fn_ fn, cml_source_pointer_ arg),
          (label, site, size, out, options, fn.value, arg.value))
#define cml_thread_start_raw(...) CML_CALL_TWIN_(cml_thread_start_raw, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ cml_event, cml_branch, (cml_fn_ fn, cml_pointer_ arg), (fn.value, arg.value))
#define cml_branch(...) CML_CALL_TWIN_(cml_branch, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ cml_event, cml_on_return_raw, (const char *site, cml_fn_ fn, cml_pointer_ arg),
          (site, fn.value, arg.value))
#define cml_on_return_raw(...) CML_CALL_TWIN_(cml_on_return_raw, __VA_ARGS__)

CML_TWIN_(int, cml_with_value, (cml_source_pointer_ key, cml_pointer_ value, cml_fn_ fn, cml_pointer_ arg),
          (key.value, value.value, fn.value, arg.value))
#define cml_with_value(...) CML_CALL_TWIN_(cml_with_value, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_within, (cml_time limit, cml_fn_ fn, cml_pointer_ arg), (limit, fn.value, arg.value))
#define cml_within(...) CML_CALL_TWIN_(cml_within, __VA_ARGS__)

CML_TWIN_(int, cml_shielded, (cml_fn_ fn, cml_pointer_ arg), (fn.value, arg.value))
#define cml_shielded(...) CML_CALL_TWIN_(cml_shielded, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_blocking, (cml_fn_ fn, cml_pointer_ arg), (fn.value, arg.value))
#define cml_blocking(...) CML_CALL_TWIN_(cml_blocking, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_with_group, (cml_group_mode mode, cml_group_fn_ fn, cml_pointer_ arg),
          (mode, fn.value, arg.value))
#define cml_with_group(...) CML_CALL_TWIN_(cml_with_group, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_with_mutex, (cml_mutex *mutex, cml_fn_ fn, cml_pointer_ arg),
          (mutex, fn.value, arg.value))
#define cml_with_mutex(...) CML_CALL_TWIN_(cml_with_mutex, __VA_ARGS__)

CML_TWIN_(int, cml_with_custodian, (cml_custodian *custodian, cml_fn_ fn, cml_pointer_ arg),
          (custodian, fn.value, arg.value))
#define cml_with_custodian(...) CML_CALL_TWIN_(cml_with_custodian, __VA_ARGS__)

CML_TWIN_(int, cml_contained, (cml_fn_ fn, cml_pointer_ arg), (fn.value, arg.value))
#define cml_contained(...) CML_CALL_TWIN_(cml_contained, __VA_ARGS__)

CML_TWIN_(void *, cml_own_with, (cml_pointer_ thing, cml_callback_ release), (thing.value, release.value))
#define cml_own_with(...) CML_CALL_TWIN_(cml_own_with, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ int, cml_at_shutdown, (cml_callback_ hook, cml_pointer_ arg), (hook.value, arg.value))
#define cml_at_shutdown(...) CML_CALL_TWIN_(cml_at_shutdown, __VA_ARGS__)

CML_TWIN_(void *, cml_chan_new_raw, (size_t size, size_t capacity, cml_callback_ drop, const char *label),
          (size, capacity, drop.value, label))
#define cml_chan_new_raw(...) CML_CALL_TWIN_(cml_chan_new_raw, __VA_ARGS__)

CML_TWIN_(void *, cml_ivar_new_raw, (size_t size, cml_callback_ drop, const char *label), (size, drop.value, label))
#define cml_ivar_new_raw(...) CML_CALL_TWIN_(cml_ivar_new_raw, __VA_ARGS__)

CML_TWIN_(void *, cml_mvar_new_raw, (size_t size, cml_callback_ drop, const char *label), (size, drop.value, label))
#define cml_mvar_new_raw(...) CML_CALL_TWIN_(cml_mvar_new_raw, __VA_ARGS__)

CML_TWIN_(void *, cml_broadcast_new_counted_raw,
          (size_t capacity, size_t offset, cml_callback_ drop, const char *label),
          (capacity, offset, drop.value, label))
#define cml_broadcast_new_counted_raw(...) CML_CALL_TWIN_(cml_broadcast_new_counted_raw, __VA_ARGS__)

CML_TWIN_(int, cml_object_update_raw, (void *object, cml_update_fn_ fn, cml_pointer_ arg), (object, fn.value, arg.value))
#define cml_object_update_raw(...) CML_CALL_TWIN_(cml_object_update_raw, __VA_ARGS__)

CML_TWIN_(CML_CHECKED_ cml_event, cml_on_operation, (cml_borrowed *borrowed, int want, cml_fn_ step, cml_pointer_ arg),
          (borrowed, want, step.value, arg.value))
#define cml_on_operation(...) CML_CALL_TWIN_(cml_on_operation, __VA_ARGS__)
/* clang-format on */

#endif
#endif
