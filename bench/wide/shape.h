/* A shape is one use of the library, timed at its sizes and in each setting where it can run. */
#ifndef WIDE_SHAPE_H
#define WIDE_SHAPE_H

#include "../common/must.h"

/* Where a shape's threads run: the columns of the table, as bits. */
enum setting {
    ONE_WORKER = 1,
    MANY_WORKERS = 2,
    PTHREADS = 4,
    TWINS = 8, /* two copies of the shape at once, on MANY_WORKERS; follows from the other fields of a shape */
    IN_A_RUN = ONE_WORKER | MANY_WORKERS,
    ANYWHERE = IN_A_RUN | PTHREADS,
};

/* One timed pass over a shape. */
struct trial {
    bool green;     /* it runs on a green thread, and its partners should too */
    int64_t size;   /* 0 for a shape that has none */
    int64_t rounds; /* how often to repeat the work */
};

enum { MAX_SIZES = 3, GROWTH = 10 };

struct shape {
    const char *name;
    const char *per; /* the figure is nanoseconds for each of these */
    double (*run)(const struct trial *trial);
    enum setting settings;
    int64_t sizes[MAX_SIZES]; /* each is also timed GROWTH times as large */
    bool linear;              /* the work behind the figure grows with the size; otherwise it stays the same */
    bool size_is_workers;     /* the size replaces the worker count of MANY_WORKERS */
    bool settles;             /* needs long trials: the scheduler takes a while to spread it, or it starts a crowd */
    int64_t rounds;           /* a single trial of this many rounds; 0: several, as long as the time allows */
};

/* Each list ends with a shape that has no name. */
extern const struct shape call_shapes[], channel_shapes[], choice_shapes[], thread_shapes[], custodian_shapes[],
    descriptor_shapes[], latency_shapes[], spread_shapes[];

/* Defines a shape's function from a statement, which may use `trial`. */
#define TIMED_LOOP(function, ...)                               \
    static double function(const struct trial *trial)           \
    {                                                           \
        double start = wall_ns();                               \
        for (int64_t round = 0; round < trial->rounds; round++) \
            __VA_ARGS__;                                        \
        return ns_per(start, trial->rounds);                    \
    }

static inline int do_nothing(void *arg)
{
    (void)arg;
    return CML_OK;
}

#endif
