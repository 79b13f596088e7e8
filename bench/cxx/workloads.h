/* The workloads that calls.c and wrapper.cpp both implement. Each is a run's main thread, and does ROUNDS operations.
 */
#ifndef BENCH_CXX_WORKLOADS_H
#define BENCH_CXX_WORKLOADS_H

#include <cml.h>

enum { ROUNDS = 102400, BATCH = 64 };

/* Too long to fit inside a std::string, so that C and C++ both allocate for it. */
#define LONG_TEXT "a line of text that needs a block on the heap"

#define EACH_WORKLOAD(X) \
    X(ping_pong)         \
    X(buffered) X(owned_values) X(strings) X(choice) X(branches) X(spawns) X(owning_spawns) X(joins) X(whole_calls)

#define DECLARE_WORKLOAD(name) CML_LINKAGE_ int c_##name(void *unused);
EACH_WORKLOAD(DECLARE_WORKLOAD)

#endif
