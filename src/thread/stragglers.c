#include "thread/stragglers.h"

#include "os/fork.h"
#include "os/threads.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the next two variables */
static unsigned straggler_count;
static Retiree latest_retiree;

IN_FORKED_CHILD(forget_stragglers)
{
    pthread_mutex_init(&mutex, NULL);
    straggler_count = 0;
    latest_retiree.exists = false;
}

/* A program may block a signal after its run, and then expects no thread to take that signal. */
int cml_straggler_start(void *(*fn)(void *), void *arg)
{
    pthread_mutex_lock(&mutex);
    pthread_t thread;
    const int status = cml_os_thread_start_deaf(&thread, fn, arg);
    straggler_count += status == CML_OK;
    pthread_mutex_unlock(&mutex);
    return status;
}

Retiree cml_straggler_retire(bool is_awaited)
{
    Retiree previous = {0};
    pthread_mutex_lock(&mutex);
    straggler_count--;
    if (is_awaited)
        previous = retiree_succeed(&latest_retiree);
    else
        pthread_detach(pthread_self());
    pthread_mutex_unlock(&mutex);
    return previous;
}

unsigned cml_straggler_count(void)
{
    pthread_mutex_lock(&mutex);
    const unsigned count = straggler_count;
    pthread_mutex_unlock(&mutex);
    return count;
}

void cml_stragglers_join(void)
{
    pthread_mutex_lock(&mutex);
    const Retiree retiree = latest_retiree;
    latest_retiree.exists = false;
    pthread_mutex_unlock(&mutex);
    retiree_join(retiree);
}
