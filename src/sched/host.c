#include "sched/host.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/spin.h"
#include "os/clock.h"
#include "os/fork.h"
#include "os/futex.h"
#include "os/module.h"
#include "os/threads.h"
#include "sched/signal_stack.h"

/* Calls that cannot return a status need a host too, so the first hosts need no allocation. */
enum { STATIC_HOSTS = 128 };

__attribute__((used)) __thread Host *cml_host __attribute__((tls_model("initial-exec")));

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* protects the next four variables */
static Host static_hosts[STATIC_HOSTS];
static uint32_t host_count;
static Host *free_hosts;
static List attached_hosts = {&attached_hosts, &attached_hosts};

static bool is_stranded; /* the process was forked inside a run, whose other OS threads it lacks */

/* Called with the mutex held, on the host's own OS thread. */
static void enlist(Host *host)
{
    host->os_thread_id = cml_os_thread_id();
    list_append(&attached_hosts, &host->link);
}

/* A stranded child loses its host, so that its next call reaches cml_host_attach. */
IN_FORKED_CHILD(forget_other_hosts)
{
    pthread_mutex_init(&mutex, NULL);
    free_hosts = NULL;
    list_init(&attached_hosts);
    if (cml_host && (cml_host->worker || cml_host->listener)) {
        is_stranded = true;
        cml_host = NULL;
        pthread_setspecific(exit_key, NULL);
    }
    if (cml_host)
        enlist(cml_host);
}

static _Noreturn void give_up(const char *reason)
{
    (void)fprintf(stderr, "libcml: %s\n", reason);
    abort();
}

static void detach(void *arg)
{
    Host *host = arg;
    /* Another key's destructor may yet unlock a mutex. Setting the key again brings a second round of destructors. */
    if (load_relaxed(&host->outside.wait.holds) && !host->is_exiting) {
        host->is_exiting = true;
        if (pthread_setspecific(exit_key, host) == 0)
            return;
    }
    host->is_exiting = false;
    thread_abandon_holds(host, &host->outside);
    cml_hazard_deactivate(&host->hazard);
    cml_signal_stack_remove(host);
    cml_stacks_destroy(&host->stacks);
    free(host->outside.life.run_error);
    while (host->boxes)
        free(host_pop_box(host));
    host->listener = NULL;
    cml_host = NULL;
    locker_sleep(&host->locker);

    pthread_mutex_lock(&mutex);
    list_remove(&host->link);
    host->next_free = free_hosts;
    free_hosts = host;
    pthread_mutex_unlock(&mutex);
}

/* This is not part of set_up_process, whose caller could deadlock on the dynamic loader's lock. */
__attribute__((constructor)) static void stay_loaded(void)
{
    cml_module_pin();
}

static void set_up_process(void)
{
    cml_fence_init();
    if (pthread_key_create(&exit_key, detach) != 0)
        give_up("the process has no pthread key left");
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
            cml_hazard_register(&host->hazard, &host->hazard_group);
        }
    }
    pthread_mutex_unlock(&mutex);
    return host;
}

Host *cml_host_attach(void)
{
    if (is_stranded)
        give_up("a child that was forked inside a run may only exec or _exit; see cml_process_start");
    pthread_once(&once, set_up_process);
    Host *host = NULL;
    for (unsigned round = 0; !(host = take_host()); round++)
        spin_back_off(round); /* until there is memory, or another thread ends */

    locker_wake(&host->locker);
    cml_hazard_activate(&host->hazard);
    host->random = random_from((uint64_t)clock_now() ^ (uintptr_t)host);
    cml_stacks_init(&host->stacks, DEFAULT_STACK_SIZE);
    host->outside = (Thread){.task.kind = TASK_OUTSIDE, .wait.deadline = CML_FOREVER, .stacks = &host->stacks};
    lock_init(&host->locker, &host->outside.lock);
    store_relaxed(&host->hands_off_in, WAKE_BY_DETOUR);
    host->current = &host->outside;
    host->exceptions = exceptions_record();
    host_begin_turn(host);
    pthread_setspecific(exit_key, host);
    cml_host = host;
    pthread_mutex_lock(&mutex);
    enlist(host);
    pthread_mutex_unlock(&mutex);
    return host;
}

bool cml_host_sleep(Host *host, _Atomic uint32_t *word, uint32_t value, cml_time deadline)
{
    locker_sleep(&host->locker);
    const bool is_in_time = futex_wait(word, value, deadline);
    locker_wake(&host->locker);
    return is_in_time;
}

void cml_each_host(Host *host, void (*visit)(Host *host, Host *other, void *arg), void *arg)
{
    pthread_mutex_lock(&mutex);
    LIST_FOR_EACH (link, &attached_hosts)
        visit(host, CONTAINER_OF(link, Host, link), arg);
    pthread_mutex_unlock(&mutex);
}
