/* Carries a C++ exception from the function of a scoped call to its caller. Nothing here is for direct use.
 *
 * No exception may cross the library's frames. The exception is therefore caught inside the call, where it counts as
 * CML_FAILED, and is rethrown once the call has ended its scope. */
#ifndef CML_CXX_EXCEPTIONS_H
#define CML_CXX_EXCEPTIONS_H

#if defined(__cplusplus) && defined(__cpp_exceptions)

#include "base.h"

extern "C++" {
#include <exception>

namespace cml_
{

/* For a function int fn(Given..., void *arg). */
template <class... Given> struct Carrier {
    using Function = int (*)(Given..., void *);

    Function fn;
    void *arg;
    std::exception_ptr thrown;

    static int enter(Given... given, void *self)
    {
        Carrier *carrier = static_cast<Carrier *>(self);
        try {
            return carrier->fn(given..., carrier->arg);
        } catch (...) {
            carrier->thrown = std::current_exception();
            return CML_FAILED;
        }
    }

    template <class Call, class... First> int through(Call call, First... first)
    {
        const int result = call(first..., fn ? enter : nullptr, this);
        if (thrown)
            std::rethrow_exception(thrown);
        return result;
    }
};

inline int carry(int (*call)(cml_fn *, void *), cml_fn *fn, void *arg)
{
    return Carrier<>{fn, arg, {}}.through(call);
}

template <class First>
int carry(int (*call)(First, cml_fn *, void *), typename Bytes<First>::Type first, cml_fn *fn, void *arg)
{
    return Carrier<>{fn, arg, {}}.through(call, first);
}

inline int carry(int (*call)(const void *, void *, cml_fn *, void *), const void *key, void *value, cml_fn *fn,
                 void *arg)
{
    return Carrier<>{fn, arg, {}}.through(call, key, value);
}

template <class First, class Given>
int carry(int (*call)(First, int (*)(Given, void *), void *), typename Bytes<First>::Type first,
          typename Carrier<Given>::Function fn, void *arg)
{
    return Carrier<Given>{fn, arg, {}}.through(call, first);
}

CML_CHECKED_ inline int checked(int status)
{
    return status;
}

} // namespace cml_
}

#define cml_within(...) cml_::checked(cml_::carry(cml_within, __VA_ARGS__))
#define cml_shielded(...) cml_::carry(cml_shielded, __VA_ARGS__)
#define cml_blocking(...) cml_::checked(cml_::carry(cml_blocking, __VA_ARGS__))
#define cml_with_group(...) cml_::checked(cml_::carry(cml_with_group, __VA_ARGS__))
#define cml_with_mutex(...) cml_::checked(cml_::carry(cml_with_mutex, __VA_ARGS__))
#define cml_with_custodian(...) cml_::carry(cml_with_custodian, __VA_ARGS__)
#define cml_with_value(...) cml_::carry(cml_with_value, __VA_ARGS__)
#define cml_contained(...) cml_::carry(cml_contained, __VA_ARGS__)

#endif
#endif
