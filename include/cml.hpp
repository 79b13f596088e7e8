/* libcml for C++17: RAII handles, channels of movable types, and lambdas as threads and branches.
 *
 * Calls return the statuses of the C calls that they are named after. Exceptions come only from the program's own code,
 * or from a constructor that cannot create its object. docs/cxx.md is the manual. Names in the namespace cml_, or that
 * end in an underscore, are not for direct use. */
#ifndef CML_HPP
#define CML_HPP

#if __cplusplus < 201703L || !defined(__cpp_exceptions)
#error "cml.hpp needs C++17 and exceptions; cml.h works without them"
#endif

#include "cml/channel.hpp"
#include "cml/choice.hpp"
#include "cml/handle.hpp"
#include "cml/scoped.hpp"
#include "cml/thread.hpp"

#endif
