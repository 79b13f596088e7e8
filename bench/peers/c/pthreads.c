/* The mixed workloads that pthreads would do with a mutex and conditions. */
#include "../../common/lock_workloads.h"
#include "crew.h"

#include <pthread.h>

static _Alignas(64) pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t conditions[CHANGES];

static void guard_open(void)
{
    for (int change = 0; change < CHANGES; change++)
        check(pthread_cond_init(&conditions[change], NULL), 0);
}

static void guard_lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void guard_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void guard_wait(enum change change)
{
    pthread_cond_wait(&conditions[change], &mutex);
}

static void guard_signal(enum change change)
{
    pthread_cond_signal(&conditions[change]);
}

/* Two threads take turns to increment the count. */
static void take_turns(int64_t index)
{
    for (int64_t i = 0; i < given.n; i++) {
        guard_lock();
        while (guarded.count % 2 != index)
            guard_wait(NOT_EMPTY);
        guarded.count++;
        guard_unlock();
        guard_signal(NOT_EMPTY);
    }
}

static void busy_rally(void)
{
    guard_open();
    occupy_cores();
    run_all(2, take_turns);
    check(guarded.count, 2 * given.n);
    report_wall(given.n);
}

int main(int argc, char **argv)
{
    static const struct family families[] = {
        {"mutex", 2, contended_mutex}, {"buffer", 2, bounded_buffer}, {"busyrally", 0, busy_rally}, {0}};
    return crew_main(parse_args(argc, argv), families);
}
