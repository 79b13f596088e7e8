/* The C half of macros.h. Nothing here is for direct use.
 *
 * By rule M1 a value of the wrong type does not compile. Many C compilers only warn of a wrong pointer, so the checks
 * use what every compiler rejects: a _Generic without a match, a static assertion, or a wrong argument for a
 * transparent union. */
#ifndef CML_C_MACROS_H
#define CML_C_MACROS_H

/* Declares a parameter type that accepts what one of its members accepts without a warning, and nothing else. */
#define CML_STRICT_(name, members) \
    typedef union {                \
        members                    \
    } __attribute__((transparent_union)) name

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): many of the arguments are names to declare */

/* Any pointer. Clang needs the functions to be listed. */
CML_STRICT_(cml_pointer_, void *value; int (*fn)(void *); void (*callback)(void *); void (*plain)(void););

/* A handle points to an incomplete type that carries the value's type and the kind of object. */
#define CML_HANDLE_(T, kind) __typeof__(__typeof__(T)(*(*)[])[kind])
#define CML_TYPE_(h) __typeof__(****(h))
#define CML_KIND_(h, kind) ((void *)_Generic(**(h), CML_TYPE_(h) (*)[kind]: (h)))

/* Type checks of values, and of the pointers to their sources and destinations. */
#define CML_IS_(A, B) __builtin_types_compatible_p(A, B)
#define CML_IS_POINTER_(x) (__builtin_classify_type(x) == __builtin_classify_type((void *)0))
#define CML_WANTS_POINTER_(h) CML_IS_POINTER_(****(h))
#define CML_CHECK_VALUE_(Strict, h, x) \
    (void)sizeof((void)__extension__({ \
        _Static_assert(CML_WANTS_POINTER_(h) || CML_IS_(CML_TYPE_(h), _Bool) || !CML_IS_POINTER_(x), \
                       "the value is a pointer, but the handle does not hold pointers"); \
        CML_STRICT_(Strict, __typeof__(__builtin_choose_expr(CML_WANTS_POINTER_(h), ****(h), (void *)0)) value;); \
        ((int (*)(Strict))0)(__builtin_choose_expr(CML_WANTS_POINTER_(h), x, (void *)0)); \
    }), ****(h) = x)
#define CML_VALUE_(h, ...) (CML_CHECK_VALUE_(CML_FRESH_, h, (__VA_ARGS__)), (CML_TYPE_(h)[1]){__VA_ARGS__})
#define CML_IN_(h, ...) \
    _Generic((__VA_ARGS__), CML_TYPE_(h) *: (__VA_ARGS__), CML_TYPE_(h) const *: (__VA_ARGS__))
#define CML_OUT_(h, out) \
    _Generic(((void)__extension__ ((int (*)(cml_pointer_))0)(out), 1 ? (out) : (CML_TYPE_(h) *)0), \
             CML_TYPE_(h) *: (out))
#define CML_COUNTER_(T, member) _Generic(&((T)0)->member, _Atomic size_t *: offsetof(__typeof__(*(T)0), member))

/* Counted objects. These macros name their object only once, so that a nest of them expands linearly. */
typedef CML_HANDLE_(char, 1) cml_any_;
struct cml_bare_ { struct cml_header_ cml_counted_; };
#define CML_STRUCT_CLASS_ 12 /* of __builtin_classify_type */
#define CML_AS_ANY_(name) struct name *: (cml_any_)0,
#define CML_CHECK_OBJECT_(v) \
    __typeof__(_Generic(v, CML_EACH_OBJECT_(CML_AS_ANY_) default: v)) cml_given_; \
    enum { cml_is_own_ = __builtin_classify_type(*cml_given_) == CML_STRUCT_CLASS_ }; \
    (void)sizeof __builtin_choose_expr(cml_is_own_, cml_given_, (struct cml_bare_ *)0)->cml_counted_; \
    typedef __typeof__(__builtin_choose_expr(cml_is_own_, (cml_any_)0, cml_given_)) cml_handle_; \
    typedef CML_TYPE_((cml_handle_)0) cml_held_; \
    (void)_Generic(**(cml_handle_)0, cml_held_ (*)[1]: 0, cml_held_ (*)[2]: 0, cml_held_ (*)[3]: 0)
#define CML_CHECK_CHANNEL_(v) (void)CML_KIND_(v, 1)
#define CML_CHECK_OWN_(v) (void)sizeof (v)->cml_counted_
#define CML_BIND_(v, o, check, result) (__extension__({ __auto_type v = (o); { check(v); } result; }))
#define CML_OBJECT_AS_(v, o) CML_BIND_(v, o, CML_CHECK_OBJECT_, (void *)v)
#define CML_LIKE_AS_(v, o, call) CML_BIND_(v, o, CML_CHECK_OBJECT_, (__typeof__(v))call(v))
#define CML_LIKE_WITH_AS_(v, o, check, call, text) CML_BIND_(v, o, check, (__typeof__(v))call(v, text))
#define CML_OWN_OBJECT_AS_(v, o) CML_BIND_(v, o, CML_CHECK_OWN_, (void *)v)
#define CML_OWN_OBJECT_(o) CML_OWN_OBJECT_AS_(CML_FRESH_, o)
#define CML_OBJECT_(o) CML_OBJECT_AS_(CML_FRESH_, o)
#define CML_LIKE_(call, o) CML_LIKE_AS_(CML_FRESH_, o, call)
#define CML_LIKE_OBJECT_(call, o, text) CML_LIKE_WITH_AS_(CML_FRESH_, o, CML_CHECK_OBJECT_, call, text)
#define CML_LIKE_CHANNEL_(call, h, text) CML_LIKE_WITH_AS_(CML_FRESH_, h, CML_CHECK_CHANNEL_, call, text)
#define CML_OBJECT_SIZE_(T) \
    (__extension__({ \
        _Static_assert(offsetof(T, cml_counted_) == 0, CML_NOT_FIRST_); \
        _Static_assert(__alignof__(T) <= 64, "an object's alignment is at most 64"); \
        sizeof(T); \
    }))

/* The size of a spawn's copy. */
#define CML_COPY_SIZE_(...) \
    (__extension__({ \
        typedef __typeof__(__VA_ARGS__) cml_given_; \
        typedef __typeof__(*(__VA_ARGS__)) cml_copied_; \
        _Static_assert(!CML_IS_(cml_copied_, void) && !CML_IS_(cml_copied_, char), CML_NO_SIZE_); \
        _Static_assert(!CML_IS_(cml_copied_, cml_fn), "a spawn cannot copy a function"); \
        _Static_assert(__builtin_choose_expr(CML_IS_(cml_given_, cml_copied_ *), 1, \
                                             sizeof(cml_given_) == sizeof(cml_copied_)), CML_FIRST_ONLY_); \
        sizeof(cml_copied_); \
    }))
#define CML_COPYING_(size) (&(cml_spawn_options){.copy = (size)})

/* A jump past a deferred step's declaration would leave the step unset. Clang refuses such a jump by itself; GCC refuses
 * it only where a type of variable size is declared. */
#ifdef __clang__
#define CML_NO_JUMP_PAST_(name)
#else
#define CML_NO_JUMP_PAST_(name) \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"") \
    typedef char name[((void)0, 1)] __attribute__((unused)); \
    _Pragma("GCC diagnostic pop")
#endif
#define CML_MUTEX_(mutex) _Generic((mutex), struct cml_mutex *: (mutex))

/* The events of a choice. An initialiser refuses a stray number or pointer only if an event follows, so the first
 * sixteen arguments are also checked one by one. An empty argument has the type void. */
#define CML_EVENT_(e) _Generic((const __typeof__(({ (void)0; e; })) *)0, const cml_event *: 0, const void *: 0)
#define CML_EVENTS_4_(a, b, c, d) CML_EVENT_(a) + CML_EVENT_(b) + CML_EVENT_(c) + CML_EVENT_(d)
#define CML_EVENTS_16_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) \
    CML_EVENTS_4_(a, b, c, d) + CML_EVENTS_4_(e, f, g, h) + CML_EVENTS_4_(i, j, k, l) + CML_EVENTS_4_(m, n, o, p)
#define CML_AMONG_(choose, ...) \
    choose((const cml_event[]){__VA_ARGS__}, sizeof((cml_event[]){__VA_ARGS__}) / sizeof(cml_event) + \
           0 * __extension__ sizeof(CML_EVENTS_16_(__VA_ARGS__, , , , , , , , , , , , , , , , )))

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
