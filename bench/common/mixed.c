#include "mixed.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum { MAX_SAMPLES = 1 << 20 };

struct given given;

static double wall_start, cpu_start;

/* A thread claims an element by incrementing sample_count. The elements are read once the threads have ended. */
static int64_t samples[MAX_SAMPLES];
static atomic_size_t sample_count;

/* Reads "-A-B-C:METRIC" into given. Returns the number of parameters, or -1 if the text has another form. */
static int parse_parameters(const char *text)
{
    int count = 0;
    while (count < MAX_PARAMETERS && text[0] == '-' && text[1] >= '0' && text[1] <= '9') {
        char *end = NULL;
        given.param[count++] = strtoll(text + 1, &end, 10);
        text = end;
    }
    given.metric = *text == ':' ? text + 1 : NULL;
    return given.metric || *text == '\0' ? count : -1;
}

void run_family(struct args args, const struct family *families)
{
    for (const struct family *family = families; family->name; family++) {
        size_t length = strlen(family->name);
        given = (struct given){.args = args, .n = args.n};
        if (strncmp(args.workload, family->name, length) == 0 &&
            parse_parameters(args.workload + length) >= family->required) {
            restart_clocks();
            family->run();
        }
    }
}

__attribute__((noinline)) int64_t work(int64_t seed, int64_t nanoseconds)
{
    int64_t result = xorshift(seed, nanoseconds * 5 / 7); /* a round takes about 1.4 ns */
    __asm__ volatile("" : "+r"(result));                  /* keeps a call whose result is unused */
    return result;
}

const char *bench_file(char path[PATH_MAX], const char *name)
{
    const char *folder = getenv("BENCH_BIN");
    if (!folder)
        die("set BENCH_BIN to the bin folder that bench/run builds");
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

void reset_on_close(int socket_fd)
{
    check(setsockopt(socket_fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger)), 0);
}

static void *compute_for_ever(void *arg)
{
    while (true)
        work(1, 1000 * NS_PER_US);
    return arg;
}

void occupy_cores(void)
{
    cpu_set_t cores;
    check(sched_getaffinity(0, sizeof cores, &cores), 0);
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, &cores))
            continue;
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET(core, &own);
        pthread_t thread;
        check(pthread_create(&thread, NULL, compute_for_ever, NULL), 0);
        check(pthread_setaffinity_np(thread, sizeof own, &own), 0);
    }
    restart_clocks();
}

void restart_clocks(void)
{
    wall_start = wall_ns();
    cpu_start = cpu_ns();
}

void sample(int64_t nanoseconds)
{
    samples[sample_count++ % MAX_SAMPLES] = nanoseconds;
}

static bool asks_for(const char *metric)
{
    return strcmp(given.metric, metric) == 0;
}

static double cpu_per(int64_t count)
{
    return (cpu_ns() - cpu_start) / (double)count;
}

void report_figure(double figure, const char *unit, int64_t count)
{
    const char *name = given.args.workload;
    size_t taken = sample_count < MAX_SAMPLES ? sample_count : MAX_SAMPLES;
    if (!given.metric)
        report(name, figure, unit);
    if (asks_for("cpu"))
        report(name, cpu_per(count), "cpu-ns");
    if (taken > 0 && asks_for("p50"))
        report(name, (double)percentile(samples, taken, 50), "p50-ns");
    if (taken > 0 && asks_for("p99"))
        report(name, (double)percentile(samples, taken, 99), "p99-ns");
    _Exit(EXIT_NO_WORKLOAD);
}

void report_wall(int64_t count)
{
    report_figure(ns_per(wall_start, count), "ns", count);
}

void report_cpu(int64_t count)
{
    report_figure(cpu_per(count), "cpu-ns", count);
}
