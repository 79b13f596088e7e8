#include "debug/observer.h"

#include "base/memory.h"
#include "sched/glance.h"
#include "thread/run_state.h"

/* Some races need a switch at every call, and some need one thread to get far ahead. So the seed decides how many of
 * these turn lengths a run uses. */
static const uint32_t longest_turns[] = {1, 2, 4, 16, CALLS_PER_TURN};

static Observer *create(Worker *worker)
{
    Observer *observer = memory_new(sizeof *observer, 0, 0);
    if (!observer)
        return NULL;
    const Run *run = run_of(worker->scheduler);
    const Worker *first = worker->scheduler->workers;
    const unsigned number = worker->number;
    observer->decoy = (Thread){.task.kind = TASK_PINNED};
    observer->shuffles = run->options.shuffled;
    observer->traces = run->is_traced;
    observer->random = random_from(~worker->scheduler->seed - number);
    observer->turn_kinds = 1 + random_below(&observer->random, sizeof longest_turns / sizeof *longest_turns);
    if (observer->traces)
        cml_track_init(&observer->track, number == 0 ? NULL : &first->observer->track, number);
    return observer;
}

static void destroy(Observer *observer)
{
    if (observer->traces)
        cml_track_flush(&observer->track);
    memory_free(observer);
}

static void divert(Host *host)
{
    Observer *observer = host->worker->observer;
    Ready *ready = &host->worker->ready;
    observer->aside = ready_take(&host->locker, ready);
    observer->handoffs = cml_ready_swap_handoffs(&host->locker, ready, 0);
    ready_hand_off(&host->locker, ready, &observer->decoy.task);
}

/* Stands in for a new thread's function, and makes every later wake of the thread take the slow path. */
static int start_observed(void *arg)
{
    Host *host = this_host();
    host->current->roams_in = NULL;
    host->current->waker = (Waker){0};
    return host->worker->observer->first_fn(arg);
}

static uint32_t draw_turn_length(Observer *observer)
{
    return 1 + random_below(&observer->random, longest_turns[random_below(&observer->random, observer->turn_kinds)]);
}

static Task *begin_turn(Host *host, Task *due)
{
    Observer *observer = host->worker->observer;
    Task *task = due;
    if (observer->shuffles) {
        task = cml_ready_draw(&host->locker, &host->worker->ready, due, &observer->random);
        store_relaxed(&host->turn_ends, load_relaxed(&host->calls) + draw_turn_length(observer));
    }
    if (task->kind == TASK_NEWBORN) {
        Newborn *newborn = CONTAINER_OF(task, Newborn, task);
        observer->first_fn = newborn->fn;
        newborn->fn = start_observed;
        if (observer->traces)
            cml_track_begin_turn(&observer->track, newborn->name, newborn->site, (Waker){0});
    } else if (observer->traces) {
        Thread *thread = thread_of(&task->link);
        cml_track_begin_turn(&observer->track, thread->name, thread->site, thread->waker);
        thread->waker = (Waker){0};
    }
    return task;
}

static Task *end_turn(Host *host)
{
    Observer *observer = host->worker->observer;
    if (observer->traces)
        cml_track_end_turn(&observer->track);
    cml_ready_swap_handoffs(&host->locker, &host->worker->ready, observer->handoffs);
    /* No thread is running now, so none seems to be the waker of the threads that timers and descriptors wake. */
    cml_worker_glance(host);
    return observer->aside;
}

static void note_wake(const Host *host, Thread *thread)
{
    if (!thread->worker->observer->traces || !host->current)
        return;
    const Observer *own = host->worker ? host->worker->observer : NULL;
    thread->waker = (Waker){clock_now(), own && own->traces ? own->track.number : OUTSIDE_TRACK};
}

const ObserverHooks cml_observer_hooks = {create, destroy, divert, begin_turn, end_turn, note_wake};
