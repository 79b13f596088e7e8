/* The beginnings and ends of threads, groups and runs. */
#include "crew.h"

#include <stdatomic.h>

static int send_one(void *done)
{
    return cml_send((int_chan)done, 1);
}

/* Each round starts a thread and hears from it. */
static double spawn_and_meet(const struct trial *trial, const cml_spawn_options *options)
{
    int_chan done = int_chan_new(0);
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        must(cml_spawn_with(options, send_one, done));
        must(cml_recv(done, NULL));
    }
    cml_release(done);
    return ns_per(start, trial->rounds);
}

struct parcel {
    int_chan done;
    char filling[1024 - sizeof(int_chan)];
};

static int open_parcel(void *parcel)
{
    return send_one(((struct parcel *)parcel)->done);
}

static double spawn_copy(const struct trial *trial)
{
    struct parcel parcel = {.done = int_chan_new(0)};
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        must(cml_spawn_copy(open_parcel, &parcel));
        must(cml_recv(parcel.done, NULL));
    }
    cml_release(parcel.done);
    return ns_per(start, trial->rounds);
}

static double spawn_plain(const struct trial *trial)
{
    return spawn_and_meet(trial, NULL);
}

static double spawn_named(const struct trial *trial)
{
    return spawn_and_meet(trial, &(cml_spawn_options){.name = "a thread with a name"});
}

static double spawn_pinned(const struct trial *trial)
{
    return spawn_and_meet(trial, &(cml_spawn_options){.pinned = true});
}

static double spawn_large_stack(const struct trial *trial)
{
    return spawn_and_meet(trial, &(cml_spawn_options){.stack_size = 8 << 20});
}

static int spawn_idlers(cml_group *group, void *arg)
{
    const struct trial *trial = arg;
    for (int64_t i = 0; i < trial->size; i++)
        CML_TRY(cml_group_spawn(group, do_nothing, NULL));
    return CML_OK;
}

static double with_group(const struct trial *trial)
{
    struct trial copy = *trial;
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++)
        must(cml_with_group(CML_TOGETHER, spawn_idlers, &copy));
    return ns_per(start, trial->rounds * trial->size);
}

static void watch_group(void)
{
    cml_group *group = allocated(cml_group_new(CML_INDEPENDENT));
    must(cml_group_spawn(group, do_nothing, NULL));
    must(cml_sync(cml_on_group(group)));
    cml_release(group);
}

TIMED_LOOP(on_group, watch_group())

static int yield_often(void *arg)
{
    const int64_t rounds = *(int64_t *)arg;
    for (int64_t round = 0; round < rounds; round++)
        must(cml_yield());
    return CML_OK;
}

static double yield_among(const struct trial *trial)
{
    int64_t rounds = trial->rounds;
    struct crew crew = crew_new(trial->green);
    double start = wall_ns();
    for (int64_t i = 0; i < trial->size; i++)
        crew_start(&crew, yield_often, &rounds);
    crew_join(&crew);
    return ns_per(start, rounds * trial->size);
}

/* Threads that wait until they are canceled. */
struct crowd {
    int64_t size;
    bool timed; /* each has a time limit of its own, and so a timer */
    int_chan silent;
    _Atomic int64_t started, canceled;
    double all_waiting_at;
};

static int await_cancellation(void *arg)
{
    struct crowd *crowd = arg;
    int64_t scattered = ++crowd->started * 7919 % 100000;
    ssize_t status = crowd->timed ? cml_sync_for(cml_on_recv(crowd->silent, NULL), CML_SECONDS(100) + CML_MS(scattered))
                                  : cml_recv(crowd->silent, NULL);
    check(status, CML_CANCELED);
    crowd->canceled++;
    return CML_OK;
}

static void crowd_gather(struct crowd *crowd, cml_group *group)
{
    crowd->silent = int_chan_new(0);
    for (int64_t i = 0; i < crowd->size; i++)
        must(cml_spawn_with(&(cml_spawn_options){.group = group}, await_cancellation, crowd));
    while (crowd->started < crowd->size)
        must(cml_yield());
    crowd->all_waiting_at = wall_ns();
}

/* Gives the time that each thread took to end. */
static double crowd_dispersed(struct crowd *crowd)
{
    double figure = ns_per(crowd->all_waiting_at, crowd->size);
    check(crowd->canceled, crowd->size);
    cml_release(crowd->silent);
    return figure;
}

static double cancel_crowd(struct crowd *crowd)
{
    cml_group *group = allocated(cml_group_new(CML_TOGETHER));
    crowd_gather(crowd, group);
    cml_group_cancel(group);
    must(cml_group_wait(group));
    cml_release(group);
    return crowd_dispersed(crowd);
}

static double cancel_receivers(const struct trial *trial)
{
    return cancel_crowd(&(struct crowd){.size = trial->size});
}

static double cancel_timers(const struct trial *trial)
{
    return cancel_crowd(&(struct crowd){.size = trial->size, .timed = true});
}

static int gather_and_leave(void *crowd)
{
    crowd_gather(crowd, NULL);
    return CML_OK;
}

static double cancel_by_run_end(const struct trial *trial)
{
    struct crowd crowd = {.size = trial->size};
    must(cml_run(gather_and_leave, &crowd, NULL));
    return crowd_dispersed(&crowd);
}

static void count_failure(const char *line, void *count)
{
    (void)line;
    ++*(int64_t *)count;
}

static int fail_at_once(void *arg)
{
    (void)arg;
    cml_fail("as planned");
}

static int spawn_failures(void *arg)
{
    const int64_t rounds = *(int64_t *)arg;
    cml_group *group = allocated(cml_group_new(CML_INDEPENDENT));
    for (int64_t round = 0; round < rounds; round++) {
        must(cml_group_spawn(group, fail_at_once, NULL));
        check(cml_group_wait(group), CML_FAILED);
    }
    cml_release(group);
    return CML_OK;
}

/* In a run of its own, which the failures spoil. */
static double failures(const struct trial *trial)
{
    int64_t rounds = trial->rounds;
    int64_t count = 0;
    cml_options options = {.workers = 1, .on_failure = count_failure, .on_failure_arg = &count};
    double start = wall_ns();
    check(cml_run(spawn_failures, &rounds, &options), CML_FAILED);
    check(count, rounds);
    return ns_per(start, rounds);
}

static int nest_limits(void *arg)
{
    int64_t remaining = *(int64_t *)arg - 1;
    return remaining < 0 ? (int)cml_sync(cml_always()) : cml_within(CML_SECONDS(10), nest_limits, &remaining);
}

TIMED_LOOP(nested_limits, must(nest_limits(&(int64_t){trial->size})))
TIMED_LOOP(default_run, must(cml_run(do_nothing, NULL, NULL)))
TIMED_LOOP(run_of_workers, must(cml_run(do_nothing, NULL, &(cml_options){.workers = (unsigned)trial->size})))

const struct shape thread_shapes[] = {
    {"spawn/plain", "thread", spawn_plain, .settings = IN_A_RUN},
    {"spawn/copy-1k", "thread", spawn_copy, .settings = IN_A_RUN},
    {"spawn/named", "thread", spawn_named, .settings = IN_A_RUN},
    {"spawn/pinned", "thread", spawn_pinned, .settings = IN_A_RUN},
    {"spawn/8m-stack", "thread", spawn_large_stack, .settings = IN_A_RUN},
    {"group/with-group", "member", with_group, IN_A_RUN, .sizes = {1, 10000}},
    {"group/make-watch-free", "group", on_group, .settings = IN_A_RUN},
    {"yield/among", "yield", yield_among, IN_A_RUN, .sizes = {100}},
    {"within/nested", "nest", nested_limits, ANYWHERE, {10}, .linear = true},
    {"cancel/receivers", "thread", cancel_receivers, IN_A_RUN, {10000}, .rounds = 1},
    {"cancel/huge-group", "thread", cancel_receivers, MANY_WORKERS, {100000}, .rounds = 1},
    {"cancel/timers", "thread", cancel_timers, IN_A_RUN, {10000}, .rounds = 1},
    {"cancel/run-end", "thread", cancel_by_run_end, PTHREADS, {10000}, .rounds = 1},
    {"run/failures", "failure", failures, .settings = PTHREADS},
    {"run/start-end", "run", default_run, .settings = ANYWHERE},
    {"run/start-end-workers", "run", run_of_workers, PTHREADS, {1, 8, 64}, .linear = true},
    {"workers/with-group", "member", with_group, MANY_WORKERS, {8, 64}, .size_is_workers = true},
    {0},
};
