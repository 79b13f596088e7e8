#include "debug/observer.h"

#include "sched/park.h"

/* Some races need a switch at every call, and some need one thread to get far ahead. So the seed decides how many of
 * these a run uses. */
static const uint32_t longest_turns[] = {1, 2, 4, 16, CALLS_PER_TURN};

void cml_observer_init(Observer *observer, Worker *worker, bool shuffles, bool traces)
{
    const unsigned number = (unsigned)(worker - worker->scheduler->workers);
    observer->decoy = (Thread){.task.kind = TASK_PINNED};
    observer->shuffles = shuffles;
    observer->traces = traces;
    observer->random = random_from(~worker->scheduler->seed - number);
    observer->turn_kinds = 1 + random_below(&observer->random, sizeof longest_turns / sizeof *longest_turns);
    if (traces)
        cml_track_init(&observer->track, number == 0 ? NULL : &worker->scheduler->workers[0].observer->track, number);
    worker->observer = observer;
}

void cml_observer_finish(Observer *observer)
{
    if (observer->traces)
        cml_track_flush(&observer->track);
}

void cml_observer_divert(Host *host)
{
    Observer *observer = host->worker->observer;
    Ready *ready = &host->worker->ready;
    observer->aside = ready_take(&host->locker, ready);
    observer->handoffs = cml_ready_swap_handoffs(&host->locker, ready, 0);
    ready_hand_off(&host->locker, ready, &observer->decoy.task);
}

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

Task *cml_observer_begin_turn(Host *host, Task *due)
{
    Observer *observer = host->worker->observer;
    Task *task = due;
    if (observer->shuffles) {
        task = cml_ready_draw(&host->locker, &host->worker->ready, due, &observer->random);
        host->turn_ends = load_relaxed(&host->calls) + draw_turn_length(observer);
    }
    if (task->kind == TASK_SEED) {
        Seed *seed = CONTAINER_OF(task, Seed, task);
        observer->first_fn = seed->fn;
        seed->fn = start_observed;
        if (observer->traces)
            cml_track_begin_turn(&observer->track, seed->name, seed->site, (Waker){0});
    } else if (observer->traces) {
        Thread *thread = thread_of(&task->link);
        cml_track_begin_turn(&observer->track, thread->name, thread->site, thread->waker);
        thread->waker = (Waker){0};
    }
    return task;
}

Task *cml_observer_end_turn(Host *host)
{
    Observer *observer = host->worker->observer;
    if (observer->traces)
        cml_track_end_turn(&observer->track);
    cml_ready_swap_handoffs(&host->locker, &host->worker->ready, observer->handoffs);
    cml_worker_glance(host); /* here, so that no thread seems to have woken those whom timers and descriptors wake */
    return observer->aside;
}

void cml_observer_note_wake(const Host *host, Thread *thread)
{
    if (!thread->worker->observer->traces || !host->current)
        return;
    const Observer *own = host->worker ? host->worker->observer : NULL;
    thread->waker = (Waker){clock_now(), own && own->traces ? own->track.number : OUTSIDE_TRACK};
}
