/* libcml's side of the comparison. See ../README.md for the protocol. */
#include "mixed/parts.h"
#include "workloads.h"

static const struct workload {
    const char *name;
    double (*run)(int64_t n);
    const char *unit;
} workloads[] = {
    {"pingpong", pingpong, "ns/roundtrip"},
    {"ring", ring, "ns/hop"},
    {"spawn", spawn, "ns/thread"},
    {"skynet", skynet, "ns/thread"},
    {"select4", select4, "ns/msg"},
    {"branch4", branch4, "ns/msg"},
    {"selectboth", select_both, "ns/msg"},
    {"timeout", timeout, "ns/roundtrip"},
    {"mpmc", mpmc, "ns/msg"},
    {"sieve", sieve, "ms"},
    {"pool", pool, "ns/job"},
    {"sleepers", sleepers, "cpu-ns/sleep"},
    {"parked", parked, "bytes/thread"},
    {"echo", echo, "cpu-ns/request"},
    {"mutex1", mutex1, "ns/lock"},
    {"semaphore", semaphore, "ns/permit"},
    {"condition", condition, "ns/roundtrip"},
    {"ticker", ticker, "cpu-ns/tick"},
    {"mvar", mvar, "ns/roundtrip"},
    {"priority", priority, "ns/msg"},
    {"mpmc64", mpmc_batched, "ns/msg"},
    {"join", join, "ns/thread"},
    {"joinunder", join_under, "ns/thread"},
    {"cancel", cancel, "ns/thread"},
    {"call", whole_call, "ns/call"},
    {"race", race, "ns/race"},
    {"any4", any4, "ns/msg"},
    {"defer", deferred, "ns/lock"},
    {"value", scoped_value, "ns/call"},
    {"cutoff", cut_off, "ns/msg"},
};

static const struct family *const mixed_families[] = {
    flow_families, lock_families, actor_families, timer_families, everyday_families, socket_families, file_families,
#ifdef BENCH_HAS_TLS
    tls_families,
#endif
};

/* Runs a workload on green threads and exits. Otherwise returns EXIT_NO_WORKLOAD. */
static int run_on_green_threads(void *arg)
{
    const struct args *args = arg;
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, args->workload) == 0)
            report(args->workload, workloads[i].run(args->n), workloads[i].unit);
    for (size_t i = 0; i < sizeof mixed_families / sizeof *mixed_families; i++)
        run_family(*args, mixed_families[i]);
    run_refill(*args);
    int pairs = parse_pairs(args->workload, "green");
    if (pairs > 0)
        report(args->workload, green_queue(pairs, args->n), "ns/msg");
    return EXIT_NO_WORKLOAD;
}

int main(int argc, char **argv)
{
    struct args args = parse_args(argc, argv);
    run_on_pthreads(args);
    run_family(args, pthread_families);
    int status = cml_run(run_on_green_threads, &args, &(cml_options){.workers = (unsigned)args.workers});
    if (status < 0)
        fputs(cml_run_error(), stderr);
    return (int)must(status);
}
