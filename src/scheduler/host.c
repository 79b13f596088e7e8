#include "scheduler/host.h"

#include "platform/clock.h"
#include "platform/memory.h"
#include "platform/spin.h"
#include "scheduler/overflow.h"

/* Calls without a status need a host too, so the first ones cost no allocation. */
enum { STATIC_HOSTS = 128 };

__attribute__((used)) __thread Host *cml_host __attribute__((tls_model("initial-exec")));

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the next three */
static Host static_hosts[STATIC_HOSTS];
static uint32_t host_count;
static Host *free_hosts;

static void detach(void *arg)
{
    Host *host = arg;
    cml_hazard_collect(&host->hazard);
    cml_overflow_unwatch(host);
    cml_stacks_destroy(&host->stacks);
    free(host->outside.run_error);
    cml_host = NULL;
    locker_sleep(&host->locker);

    pthread_mutex_lock(&mutex);
    host->next_free = free_hosts;
    free_hosts = host;
    pthread_mutex_unlock(&mutex);
}

static void set_up_process(void)
{
    cml_fence_init();
    if (pthread_key_create(&exit_key, detach) != 0)
        abort();
}

static Host *take_host(void)
{
    pthread_mutex_lock(&mutex);
    Host *host = free_hosts;
    if (host) {
        free_hosts = host->next_free;
    } else {
        host = host_count < STATIC_HOSTS ? &static_hosts[host_count] : memory_new(sizeof *host, 0, 0);
        if (host) {
            memory_zero(host, sizeof *host);
            cml_locker_init(&host->locker, ++host_count);
            cml_hazard_register(&host->hazard);
        }
    }
    pthread_mutex_unlock(&mutex);
    return host;
}

Host *cml_host_attach(void)
{
    pthread_once(&once, set_up_process);
    Host *host = NULL;
    for (unsigned round = 0; !(host = take_host()); round++)
        spin_back_off(round); /* until there is memory, or another thread ends */

    locker_wake(&host->locker);
    host->random = random_from((uint64_t)clock_now() ^ (uintptr_t)host);
    cml_stacks_init(&host->stacks, DEFAULT_STACK_SIZE);
    host->outside = (Thread){.task.kind = TASK_OUTSIDE, .deadline = CML_FOREVER, .stacks = &host->stacks};
    lock_init(&host->locker, &host->outside.lock);
    host->current = &host->outside;
    host_begin_turn(host);
    pthread_setspecific(exit_key, host);
    cml_host = host;
    return host;
}
