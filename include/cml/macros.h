/* What the public macros are made of. Nothing here is for direct use. */
#ifndef CML_MACROS_H
#define CML_MACROS_H

#ifdef __cplusplus
#define CML_LINKAGE_ extern "C"
#else
#define CML_LINKAGE_
#endif
#if __has_attribute(noplt)
#define CML_API_ CML_LINKAGE_ __attribute__((visibility("default"), noplt))
#else
#define CML_API_ CML_LINKAGE_ __attribute__((visibility("default")))
#endif
#define CML_CHECKED_ __attribute__((warn_unused_result))
#define CML_INLINE_ static __inline__ __attribute__((unused))

/* Reports say where a thread or an object was made. */
#define CML_TEXT_(x) #x
#define CML_QUOTE_(macro) CML_TEXT_(macro)
#define CML_HERE_ __FILE__ ":" CML_QUOTE_(__LINE__)

/* The counted objects that are not typed handles. */
/* clang-format off */
#define CML_EACH_OBJECT_(X) \
    X(cml_io) \
    X(cml_group) \
    X(cml_nack) \
    X(cml_custodian) \
    X(cml_mutex) \
    X(cml_semaphore) \
    X(cml_condition) \
    X(cml_barrier) \
    X(cml_ticker) \
    X(cml_signals) \
    X(cml_process) \
    X(cml_stream)
/* clang-format on */
#define CML_DECLARE_(name) struct name;
CML_EACH_OBJECT_(CML_DECLARE_)

#ifdef __cplusplus
#include "cxx_macros.h"
#else

/* M1: a value of the wrong type does not compile. As flags, these would make g++ complain. */
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wint-conversion"

/* A handle points to an incomplete type that carries the value's type and the kind of object. */
#define CML_HANDLE_(T, kind) __typeof__(__typeof__(T)(*(*)[])[kind])
#define CML_TYPE_(h) __typeof__(****(h))

/* clang-format off */
#define CML_KIND_(h, kind) ((void *)_Generic(**(h), CML_TYPE_(h) (*)[kind]: (h)))
#define CML_VALUE_(h, ...) ((void)sizeof(****(h) = (__VA_ARGS__)), (CML_TYPE_(h)[1]){__VA_ARGS__})
#define CML_IN_(h, ...) \
    _Generic((__VA_ARGS__), CML_TYPE_(h) *: (__VA_ARGS__), CML_TYPE_(h) const *: (__VA_ARGS__))
#define CML_OUT_(h, out) _Generic(1 ? (out) : (CML_TYPE_(h) *)0, CML_TYPE_(h) *: (out))
#define CML_COUNTER_(T, member) _Generic(&((T)0)->member, _Atomic size_t *: offsetof(__typeof__(*(T)0), member))
#define CML_ANY_ ((CML_HANDLE_(char, 1))0)
#define CML_AS_ANY_(name) struct name *: CML_ANY_,
#define CML_AS_HANDLE_(o) \
    _Generic((o), \
        CML_EACH_OBJECT_(CML_AS_ANY_) \
        default: (o))
#define CML_OBJECT_(o) \
    ((void *)_Generic(**CML_AS_HANDLE_(o), \
        CML_TYPE_(CML_AS_HANDLE_(o)) (*)[1]: (o), \
        CML_TYPE_(CML_AS_HANDLE_(o)) (*)[2]: (o), \
        CML_TYPE_(CML_AS_HANDLE_(o)) (*)[3]: (o)))
/* clang-format on */
#define CML_LIKE_(o, pointer) ((__typeof__(o))(pointer))
#define CML_COPY_SIZE_(...) (sizeof *(__VA_ARGS__))
#define CML_COPYING_(size) (&(cml_spawn_options){.copy = (size)})
#define CML_AMONG_(choose, ...) \
    choose((const cml_event[]){__VA_ARGS__}, sizeof((cml_event[]){__VA_ARGS__}) / sizeof(cml_event))

#endif
#endif
