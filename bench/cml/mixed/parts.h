/* What the mixed workloads on libcml are built from. */
#ifndef BENCH_PARTS_H
#define BENCH_PARTS_H

#include "../../common/mixed.h"
#include "../../common/must.h"

/* The families that run on the main thread of a run. */
extern const struct family flow_families[], lock_families[], actor_families[], timer_families[], everyday_families[],
    socket_families[], file_families[], tls_families[];

/* The families that run outside any run. */
extern const struct family pthread_families[];

/* A thread's place in a workload. */
struct part {
    int_chan in, out;
    int64_t cost; /* nanoseconds of work for each value */
    int64_t index;
};

static inline void start(cml_fn *body, struct part part)
{
    must(cml_spawn_copy(body, &part));
}

static inline void put(int_chan to, int64_t value)
{
    must(cml_send(to, value));
}

static inline int64_t get(int_chan from)
{
    int64_t value;
    must(cml_recv(from, &value));
    return value;
}

/* A thread that works on 1, 2, ... N, sends the results, and closes its channel. */
int source(void *part);

/* Starts threads that each work on the values from part.in, and send the results to part.out. */
void start_stages(int count, struct part part);

/* Returns the XOR of the next count values. */
int64_t drain(int_chan from, int64_t count);

struct request {
    int64_t value;
    int_chan reply;
};

typedef cml_chan(struct request) request_chan;

/* Starts threads that each reply to requests after that much work. Returns the channel that the threads share. */
request_chan start_responders(int count, int64_t cost);

/* Listens on a port of 127.0.0.1, and starts a thread of the handler for each connection. Returns the port. */
uint16_t serve_with(cml_fn *handler);

#endif
