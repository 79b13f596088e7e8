/* Calls that run a lambda while the caller waits. Each returns the lambda's result, or CML_OK for a void lambda, and
 * rethrows the lambda's exception once the scope has ended. */
#ifndef CML_SCOPED_HPP
#define CML_SCOPED_HPP

#include "support.hpp"

namespace cml_
{

template <class F, class Scope, class... First> int call_through(F &fn, Scope scope, First... first)
{
    Call<F &> call{fn};
    const int status = scope(first..., Call<F &>::enter, &call);
    call.rethrow();
    return status;
}

} // namespace cml_

namespace cml
{

template <class F> [[nodiscard]] int run(F &&fn, const cml_options &options = {})
{
    return cml_::call_through(fn, [&](cml_fn *main, void *arg) { return cml_run(main, arg, &options); });
}

template <class F> [[nodiscard]] int within(duration limit, F &&fn)
{
    return cml_::call_through(fn, cml_within, limit.count());
}

template <class F> int shielded(F &&fn)
{
    return cml_::call_through(fn, cml_shielded);
}

template <class F> [[nodiscard]] int blocking(F &&fn)
{
    return cml_::call_through(fn, cml_blocking);
}

template <class F> int contained(F &&fn)
{
    return cml_::call_through(fn, cml_contained);
}

template <class F> [[nodiscard]] int with_mutex(cml_mutex *mutex, F &&fn)
{
    return cml_::call_through(fn, cml_with_mutex, mutex);
}

[[nodiscard]] inline int sleep(duration length) noexcept
{
    return cml_sleep(length.count());
}

} // namespace cml

#endif
