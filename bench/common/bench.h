/* The protocol of ../README.md, with its clocks, memory readings and checksums, for every C and C++ program. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXIT_USAGE = 2, EXIT_NO_WORKLOAD = 3 };

struct args {
    const char *workload;
    int64_t n;
    int workers;
};

/* Exits at once: other threads may still be running. */
__attribute__((noreturn)) static inline void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    _Exit(EXIT_FAILURE);
}

/* The number that the text spells, if that is from 1 to INT_MAX; else 0. */
static inline int parse_count(const char *text)
{
    char *end = NULL;
    long long count = strtoll(text, &end, 10);
    return *end == '\0' && count > 0 && count <= INT_MAX ? (int)count : 0;
}

static inline struct args parse_args(int argc, char **argv)
{
    int n = argc == 4 ? parse_count(argv[2]) : 0;
    int workers = argc == 4 ? parse_count(argv[3]) : 0;
    if (n == 0 || workers == 0) {
        fputs("usage: PROGRAM WORKLOAD N WORKERS\n", stderr);
        _Exit(EXIT_USAGE);
    }
    struct args args = {argv[1], n, workers};
    return args;
}

/* P, where the workload's name is the family's followed by "PxP"; else 0. */
static inline int parse_pairs(const char *workload, const char *family)
{
    if (strncmp(workload, family, strlen(family)) != 0)
        return 0;
    const char *second = strrchr(workload, 'x');
    int pairs = second ? parse_count(second + 1) : 0;
    char name[64];
    snprintf(name, sizeof name, "%s%dx%d", family, pairs, pairs);
    return strcmp(name, workload) == 0 ? pairs : 0;
}

/* Prints the result and exits without tearing down blocked threads. */
__attribute__((noreturn)) static inline void report(const char *workload, double value, const char *unit)
{
    printf("%s %.1f %s\n", workload, value, unit);
    fflush(stdout);
    _Exit(EXIT_SUCCESS);
}

static inline void check(int64_t got, int64_t want)
{
    if (got != want) {
        fprintf(stderr, "wrong checksum: got %" PRId64 ", want %" PRId64 "\n", got, want);
        _Exit(EXIT_FAILURE);
    }
}

/* What an allocator or a constructor gave, unless that is NULL. */
static inline void *allocated(void *memory)
{
    if (!memory)
        die("out of memory");
    return memory;
}

/* 0 + 1 + ... + (n-1). */
static inline int64_t sum_below(int64_t n)
{
    return n * (n - 1) / 2;
}

static inline double clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline double wall_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline double cpu_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* The time since wall_ns gave start, for each of n things. */
static inline double ns_per(double start, int64_t n)
{
    return (wall_ns() - start) / (double)n;
}

static inline int compare_int64(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Sorts the values, and returns the least value that exceeds that percentage of the values. */
static inline int64_t percentile(int64_t *values, size_t count, size_t percent)
{
    qsort(values, count, sizeof *values, compare_int64);
    return values[count * percent / 100];
}

/* VmRSS plus VmPTE. */
static inline double memory_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        die("cannot read /proc/self/status");
    const size_t key_length = strlen("VmRSS:");
    char line[256];
    double total = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmRSS:", key_length) == 0 || strncmp(line, "VmPTE:", key_length) == 0)
            total += strtod(line + key_length, NULL) * 1024;
    fclose(status);
    return total;
}

/* Pure work that takes time in proportion to the rounds. It is linear over XOR, which makes it cheap to check. */
static inline int64_t xorshift(int64_t seed, int64_t rounds)
{
    uint64_t x = (uint64_t)seed;
    for (int64_t i = 0; i < rounds; i++) {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    return (int64_t)x;
}

/* 1 ^ 2 ^ ... ^ n. */
static inline int64_t xor_up_to(int64_t n)
{
    const int64_t by_remainder[] = {n, 1, n + 1, 0};
    return by_remainder[(uint64_t)n % 4];
}

/* One job of the pool workload. */
static inline int64_t pool_work(int64_t job)
{
    return xorshift(job, 2500);
}

/* The XOR of the results of jobs 1..n. */
static inline int64_t pool_checksum(int64_t n)
{
    return pool_work(xor_up_to(n));
}

static inline int64_t nth_prime(int64_t n)
{
    for (int64_t p = 2;; p++) {
        int64_t d = 2;
        while (d * d <= p && p % d != 0)
            d++;
        if (d * d > p && --n == 0)
            return p;
    }
}

#endif
