/* libcml for C++17: handles that release themselves, channels of movable types, and lambdas as threads and branches.
 *
 * Calls return the statuses of the C calls that they are named after. Only two kinds of exception are thrown: those of
 * the program's own code, and those of a constructor that could not make its object. docs/cxx.md is the manual.
 * Names in the namespace cml_ or that end in an underscore are not for direct use. */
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
