#include "os/resources.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sanitizer.h"

enum {
    MOST_CORES = 8192,             /* the kernel's own limit, so that sched_getaffinity always has room */
    DEFAULT_MAPPING_LIMIT = 65530, /* the kernel's default for vm.max_map_count */
    PAGES_PER_QUERY = 1024,        /* covers a usual stack in one mincore call, with an answer of only 1 KiB */
};

/* Reads the numbers at the start of a file. Missing numbers, and "max", come out as 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
    char text[PATH_MAX];
    numbers[0] = numbers[1] = 0;
    FILE *file = snprintf(text, sizeof text, "%s/%s", folder, name) < (int)sizeof text ? fopen(text, "re") : NULL;
    if (!file)
        return;
    char *rest = fgets(text, sizeof text, file);
    for (int i = 0; rest && i < 2; i++)
        numbers[i] = strtoll(rest, &rest, 10);
    (void)fclose(file);
}

static unsigned limit_by_quota(unsigned cores, const char *folder, bool unified)
{
    long long quota[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (quota[0] > 0 && !unified) {
        long long period[2];
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    if (quota[0] <= 0 || quota[1] <= 0)
        return cores;
    return (unsigned)MIN_OF((long long)cores, (quota[0] - 1) / quota[1] + 1);
}

/* A line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". Each folder on the path may have a quota. */
static unsigned limit_by_cgroup(unsigned cores, char *line)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    const char *path = strsep(&line, "\n");
    if (!path)
        return cores;
    const bool unified = *controllers == '\0';
    bool has_cpu = unified;
    while (controllers && !has_cpu)
        has_cpu = strcmp(strsep(&controllers, ","), "cpu") == 0;
    const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    char folder[PATH_MAX];
    if (!has_cpu || snprintf(folder, sizeof folder, "%s%s/", root, path) >= (int)sizeof folder)
        return cores;
    for (char *slash = NULL; (slash = strrchr(folder + strlen(root), '/'));) {
        *slash = '\0';
        cores = limit_by_quota(cores, folder, unified);
    }
    return cores;
}

unsigned cml_process_cores(void)
{
    cpu_set_t allowed[MOST_CORES / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return 1;
    unsigned cores = (unsigned)CPU_COUNT_S(sizeof allowed, allowed);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return cores;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);)
        cores = limit_by_cgroup(cores, line);
    (void)fclose(groups);
    return cores;
}

size_t cml_process_mapping_limit(void)
{
    long long limit[2];
    read_numbers("/proc/sys/vm", "max_map_count", limit);
    return limit[0] > 0 ? (size_t)limit[0] : DEFAULT_MAPPING_LIMIT;
}

size_t cml_process_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return 0;
    size_t count = 0;
    for (char line[256]; fgets(line, sizeof line, maps);)
        count += strchr(line, '\n') != NULL;
    (void)fclose(maps);
    return count;
}

#ifdef CML_SANITIZE_THREAD
static unsigned sanitizer_threads;

static void *note_id(void *id)
{
    *(pid_t *)id = gettid();
    return NULL;
}

/* The sanitizer has threads of its own: one from the program's first pthread_create on, and one after a fork. These
 * threads are counted where the program can have no other thread. This function must start no thread, since the
 * sanitizer kills a child that does so after a fork from several threads. */
static void count_sanitizer_threads(void)
{
    sanitizer_threads = 0;
    sanitizer_threads = MAX_OF(cml_process_threads(), 1) - 1;
}

__attribute__((constructor)) static void watch_sanitizer_threads(void)
{
    pid_t helper = 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, note_id, &helper) == 0)
        pthread_join(thread, NULL);
    while (helper != 0 && syscall(SYS_tgkill, getpid(), helper, 0) == 0)
        sched_yield(); /* a joined thread is listed a little longer */
    count_sanitizer_threads();
    pthread_atfork(NULL, NULL, count_sanitizer_threads);
}
#endif

unsigned cml_process_threads(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    unsigned threads = 0;
    unsigned idle = 0 IF_THREAD_SANITIZER(+sanitizer_threads);
    for (char line[256]; threads == 0 && fgets(line, sizeof line, status);) {
        if (strncmp(line, "State:\tZ", strlen("State:\tZ")) == 0)
            idle++; /* a first thread that has ended is still counted */
        else if (strncmp(line, "Threads:", strlen("Threads:")) == 0)
            threads = (unsigned)strtoul(line + strlen("Threads:"), NULL, 10);
    }
    (void)fclose(status);
    return threads - MIN_OF(threads, idle);
}

size_t cml_resident_stack_pages(char *bottom, size_t pages, size_t page_size)
{
    size_t resident = 0;
    for (size_t found = 1; pages > 0 && found > 0; resident += found) {
        unsigned char states[PAGES_PER_QUERY];
        const size_t count = MIN_OF(pages, PAGES_PER_QUERY);
        pages -= count;
        if (mincore(bottom + pages * page_size, count * page_size, states) != 0)
            return 0;
        found = 0;
        for (size_t i = 0; i < count; i++)
            found += states[i] & 1;
    }
    return resident;
}
