/* R1: how many workers a run has. */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

typedef struct {
    unsigned workers;
    atomic_uint running;
    atomic_bool all_busy;
} Crowd;

static int join_crowd(void *arg)
{
    Crowd *crowd = arg;
    const unsigned running = ++crowd->running;
    EXPECT(running <= crowd->workers);
    if (running == crowd->workers)
        crowd->all_busy = true;
    spin_until(&crowd->all_busy);
    usleep(5000); /* time for a worker too many to show itself */
    crowd->running--;
    return CML_OK;
}

/* Its members are pinned, which keeps them from spares. */
static int gather_crowd(void *arg)
{
    const Crowd *crowd = arg;
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (unsigned i = 0; i < crowd->workers + 3; i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = group, .pinned = true}, join_crowd, arg));
    return cml_group_wait(group);
}

TEST(r1_runs_as_many_threads_at_once_as_it_has_workers)
{
    EXPECT_OK(test_run(gather_crowd, &(Crowd){.workers = test_workers()}));
}

typedef struct {
    const char *path;
    char *text;
} File;

static const File *cgroup_files; /* ends with an empty entry */

/* Setting a real quota needs privileges, so this program's fopen shows the library a made-up cgroup tree. */
FILE *open_file(const char *path, const char *mode) __asm__("fopen");

FILE *open_file(const char *path, const char *mode)
{
    if (!cgroup_files || !strstr(path, "/cgroup"))
        return fopen64(path, mode);
    for (const File *file = cgroup_files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return fmemopen(file->text, strlen(file->text), "r");
    errno = ENOENT;
    return NULL;
}

/* Allows one core more at a time, as far as the machine has them. */
static void expect_default_workers(unsigned quota, const File *files)
{
    cgroup_files = files;
    cpu_set_t allowed;
    cpu_set_t chosen;
    EXPECT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    CPU_ZERO(&chosen);
    for (size_t core = 0; core < CPU_SETSIZE && CPU_COUNT(&chosen) < 4; core++) {
        if (!CPU_ISSET(core, &allowed))
            continue;
        CPU_SET(core, &chosen);
        EXPECT_EQ(sched_setaffinity(0, sizeof chosen, &chosen), 0);
        const unsigned cores = (unsigned)CPU_COUNT(&chosen);
        EXPECT_OK(cml_run(gather_crowd, &(Crowd){.workers = cores < quota ? cores : quota}, NULL));
    }
    EXPECT_EQ(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    cgroup_files = NULL;
}

SINGLE_TEST(r1_default_workers_follow_the_affinity)
{
    expect_default_workers(CPU_SETSIZE, (File[]){{0}});
}

static void expect_with_unified_quotas(unsigned quota, char *parents, char *own)
{
    expect_default_workers(quota, (File[]){{"/proc/self/cgroup", "0::/parent/own\n"},
                                           {"/sys/fs/cgroup/parent/cpu.max", parents},
                                           {"/sys/fs/cgroup/parent/own/cpu.max", own},
                                           {0}});
}

SINGLE_TEST(r1_default_workers_follow_the_tightest_cgroup_quota_rounded_up)
{
    expect_with_unified_quotas(CPU_SETSIZE, "max 100000\n", "max 100000\n");
    expect_with_unified_quotas(1, "max 100000\n", "100000 100000\n");
    expect_with_unified_quotas(1, "10000 100000\n", "800000 100000\n");
    expect_with_unified_quotas(2, "max 100000\n", "150000 100000\n");
}

static void expect_with_version_1_quota(unsigned quota, char *microseconds)
{
    expect_default_workers(quota, (File[]){{"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/own\n"},
                                           {"/sys/fs/cgroup/cpu/own/cpu.cfs_quota_us", microseconds},
                                           {"/sys/fs/cgroup/cpu/own/cpu.cfs_period_us", "50000\n"},
                                           {0}});
}

SINGLE_TEST(r1_default_workers_follow_a_version_1_cgroup_quota)
{
    expect_with_version_1_quota(CPU_SETSIZE, "-1\n");
    expect_with_version_1_quota(1, "50000\n");
}
