/* The threads of the mixed workloads, as pthreads. */
#include "crew.h"

#include <pthread.h>
#include <sched.h>

struct member {
    pthread_t thread;
    void (*body)(int64_t index);
    int64_t index;
};

static void *run_member(void *arg)
{
    const struct member *member = arg;
    member->body(member->index);
    return NULL;
}

void run_all(int64_t count, void (*body)(int64_t index))
{
    struct member *members = allocated(calloc((size_t)count, sizeof *members));
    for (int64_t i = 0; i < count; i++) {
        members[i] = (struct member){.body = body, .index = i};
        check(pthread_create(&members[i].thread, NULL, run_member, &members[i]), 0);
    }
    for (int64_t i = 0; i < count; i++)
        check(pthread_join(members[i].thread, NULL), 0);
    free(members);
}

static void confine_to_cores(int count)
{
    cpu_set_t cores;
    check(sched_getaffinity(0, sizeof cores, &cores), 0);
    for (size_t core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > count; core--)
        CPU_CLR(core, &cores);
    check(sched_setaffinity(0, sizeof cores, &cores), 0);
}

int crew_main(struct args args, const struct family *families)
{
    confine_to_cores(args.workers);
    run_family(args, families);
    return EXIT_NO_WORKLOAD;
}
