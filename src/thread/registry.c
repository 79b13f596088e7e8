#include "thread/registry.h"

#include "os/fork.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the list, and the fields that run_state.h names */
static List runs = {&runs, &runs};

IN_FORKED_CHILD(forget_runs)
{
    pthread_mutex_init(&mutex, NULL);
    list_init(&runs);
}

void cml_registry_add(Run *run)
{
    pthread_mutex_lock(&mutex);
    list_append(&runs, &run->link);
    pthread_mutex_unlock(&mutex);
}

void cml_registry_remove(Run *run)
{
    pthread_mutex_lock(&mutex);
    list_remove(&run->link);
    list_init(&run->link);
    pthread_mutex_unlock(&mutex);
}

List *cml_registry_lock(void)
{
    pthread_mutex_lock(&mutex);
    return &runs;
}

void cml_registry_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}
