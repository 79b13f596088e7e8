/* The implementation of the public macros. Nothing here is for direct use. */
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

/* A new identifier, so that nested macros shadow nothing. */
#define CML_PASTE_(a, b) a##b
#define CML_NUMBERED_(name, number) CML_PASTE_(name, number)
#define CML_FRESH_ CML_NUMBERED_(cml_local_, __COUNTER__)

#define CML_TRY_AS_(status, ...)              \
    do {                                      \
        const ssize_t status = (__VA_ARGS__); \
        if ((status) < 0)                     \
            return (int)(status);             \
    } while (0)

/* The counted objects that are not typed handles. */
/* clang-format off */
#define CML_EACH_OBJECT_(X) \
    X(cml_io) \
    X(cml_group) \
    X(cml_thread) \
    X(cml_nack) \
    X(cml_notifier) \
    X(cml_custodian) \
    X(cml_mutex) \
    X(cml_semaphore) \
    X(cml_condition) \
    X(cml_barrier) \
    X(cml_ticker) \
    X(cml_signals) \
    X(cml_process) \
    X(cml_borrowed) \
    X(cml_stream)
/* clang-format on */
#define CML_DECLARE_(name) struct name;
CML_EACH_OBJECT_(CML_DECLARE_)

/* The start of a user's counted object; see extend.h. */
struct cml_header_ {
    void *words_[4];
};
#define CML_NOT_FIRST_ "CML_OBJECT_HEADER must be the first member"

/* The compile errors of cml_spawn_copy. */
#define CML_NO_SIZE_ "a void pointer or a string has no size to copy: give the size in cml_spawn_options.copy"
#define CML_FIRST_ONLY_ "only the first element would be copied: pass &array for all, or &array[0] for the first"

#ifdef __cplusplus
#include "cxx_macros.h"
#else
#include "c_macros.h"
#endif

#endif
