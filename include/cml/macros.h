/* What the public macros are made of. Nothing here is for direct use. */
#ifndef CML_MACROS_H
#define CML_MACROS_H

#if __has_attribute(noplt)
#define CML_API_ __attribute__((visibility("default"), noplt))
#else
#define CML_API_ __attribute__((visibility("default")))
#endif
#define CML_CHECKED_ __attribute__((warn_unused_result))
#define CML_INLINE_ static __inline__ __attribute__((unused))

/* Reports say where a thread or an object was made. */
#define CML_TEXT_(x) #x
#define CML_LINE_(line) CML_TEXT_(line)
#define CML_HERE_ __FILE__ ":" CML_LINE_(__LINE__)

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
#define CML_AS_HANDLE_(o) \
    _Generic((o), \
        struct cml_io *: CML_ANY_, \
        struct cml_group *: CML_ANY_, \
        struct cml_nack *: CML_ANY_, \
        struct cml_custodian *: CML_ANY_, \
        struct cml_signals *: CML_ANY_, \
        struct cml_process *: CML_ANY_, \
        struct cml_stream *: CML_ANY_, \
        struct cml_mutex *: CML_ANY_, \
        struct cml_semaphore *: CML_ANY_, \
        struct cml_condition *: CML_ANY_, \
        struct cml_barrier *: CML_ANY_, \
        struct cml_ticker *: CML_ANY_, \
        default: (o))
#define CML_OBJECT_(o) \
    ((void *)_Generic(**CML_AS_HANDLE_(o), \
        CML_TYPE_(CML_AS_HANDLE_(o)) (*)[1]: (o), \
        CML_TYPE_(CML_AS_HANDLE_(o)) (*)[2]: (o), \
        CML_TYPE_(CML_AS_HANDLE_(o)) (*)[3]: (o)))
/* clang-format on */

struct cml_io;
struct cml_group;
struct cml_nack;
struct cml_custodian;
struct cml_signals;
struct cml_process;
struct cml_stream;
struct cml_mutex;
struct cml_semaphore;
struct cml_condition;
struct cml_barrier;
struct cml_ticker;

#endif
