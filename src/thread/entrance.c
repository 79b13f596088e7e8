#include "thread/entrance.h"

#include "base/spin.h"
#include "os/fork.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the next two variables, and each Entrance */
static List entrances = {&entrances, &entrances};
static uintptr_t latest_serial;

IN_FORKED_CHILD(forget_entrances)
{
    pthread_mutex_init(&mutex, NULL);
    list_init(&entrances);
}

cml_runtime *cml_entrance_open(Run *run)
{
    pthread_mutex_lock(&mutex);
    const uintptr_t serial = run->entrance.serial = ++latest_serial;
    list_append(&entrances, &run->entrance.link);
    pthread_mutex_unlock(&mutex);
    return (cml_runtime *)serial;
}

static Run *find_run(const cml_runtime *handle)
{
    LIST_FOR_EACH (link, &entrances)
        if (CONTAINER_OF(link, Entrance, link)->serial == (uintptr_t)handle)
            return CONTAINER_OF(link, Run, entrance.link);
    return NULL;
}

Run *cml_entrance_visit(const cml_runtime *handle)
{
    pthread_mutex_lock(&mutex);
    Run *run = find_run(handle);
    const bool is_open = run && !run->entrance.is_closed;
    if (is_open)
        atomic_fetch_add(&run->entrance.visitors, 1);
    pthread_mutex_unlock(&mutex);
    perturb();
    return is_open ? run : NULL;
}

void cml_entrance_leave(Run *run)
{
    race_release(&run->entrance);
    atomic_fetch_sub(&run->entrance.visitors, 1);
}

Run *cml_entrance_close(const cml_runtime *handle, const Run *caller, bool *is_inside)
{
    pthread_mutex_lock(&mutex);
    Run *run = find_run(handle);
    const Run *waiter = caller;
    while (waiter && waiter != run)
        waiter = waiter->enclosing;
    *is_inside = waiter != NULL;
    if (run) {
        run->entrance.is_closed = true;
        if (!*is_inside) {
            list_remove(&run->entrance.link);
            run->enclosing = caller;
        }
    }
    pthread_mutex_unlock(&mutex);
    if (!run)
        return NULL;
    for (unsigned round = 0; atomic_load(&run->entrance.visitors) > 0; round++)
        spin_back_off(round);
    race_acquire(&run->entrance);
    return run;
}
