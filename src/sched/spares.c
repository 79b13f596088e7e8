#include "sched/spares.h"

#include "base/memory.h"
#include "os/futex.h"
#include "os/processes.h"
#include "os/threads.h"
#include "sched/sleepers.h"
#include "sched/supply.h"
#include "sched/worker.h"

/* A spare's OS thread ends after this long off duty. Starting another costs some tens of microseconds. */
#define LONGEST_LEAVE CML_SECONDS(1)

static void put_in_place(Scheduler *scheduler, Worker *spare, unsigned place)
{
    spare->place = place;
    store_release(&scheduler->crew[place], spare);
}

/* Takes a spare off duty, and releases the mutex. The spare must be awake and have no task. */
static void step_down_and_unlock(Worker *spare)
{
    Scheduler *scheduler = spare->scheduler;
    const unsigned last = load_relaxed(&scheduler->on_duty) - 1;
    put_in_place(scheduler, crew_member(scheduler, last), spare->place);
    put_in_place(scheduler, spare, last);
    store_relaxed(&scheduler->on_duty, last);
    subtract_relaxed(&scheduler->awake, 1);
    tally_add(&scheduler->off_duty, spare, 1);
    store_relaxed(&spare->asleep, true);
    store_relaxed(&spare->resting, true);
    busy_meter_stop(&spare->busy_meter, clock_now());
    /* Another worker must take over the mail, the poller, and noticing that the run is quiet. Prefer the spare's home,
     * since the spare may have armed timers there. */
    cml_sleepers_rouse_monitor(scheduler, clock_now());
    store_relaxed(&spare->home->inbox.has_mail, true);
    cml_sleepers_unlock_and_wake(
        scheduler, load_relaxed(&spare->home->asleep) ? spare->home : cml_sleepers_best(scheduler, DUTY_OVER));
}

/* Sleeps until the spare is called, and returns true. Returns false once the spare's OS thread must end. */
static bool await_call(Host *host, Worker *spare)
{
    Scheduler *scheduler = spare->scheduler;
    for (;;) {
        const bool is_tired = !cml_host_sleep(host, &spare->asleep, true, clock_now() + LONGEST_LEAVE);
        const bool may_end = is_tired && !cml_os_thread_has_children();
        if (may_end)
            cml_supply_empty_caches(spare);
        pthread_mutex_lock(&scheduler->mutex);
        const bool is_called = spare->place < load_relaxed(&scheduler->on_duty);
        const bool ends = !is_called && (may_end || scheduler->stopping);
        spare->has_retired = ends;
        scheduler->spare_threads -= ends;
        pthread_mutex_unlock(&scheduler->mutex);
        if (is_called || ends)
            return is_called;
    }
}

static void *spare_main(void *arg)
{
    Worker *spare = arg;
    Scheduler *scheduler = spare->scheduler;
    cml_os_thread_name("cml-spare");
    Host *host = this_host();
    cml_worker_enter(host, spare);
    pthread_sigmask(SIG_SETMASK, &scheduler->signal_mask, NULL);
    do {
        cml_worker_loop(spare);
        pthread_mutex_lock(&scheduler->mutex);
        if (scheduler->stopping) {
            pthread_mutex_unlock(&scheduler->mutex);
            break;
        }
        step_down_and_unlock(spare);
    } while (await_call(host, spare));
    cml_worker_leave(host);
    return NULL;
}

/* Returns the first spare that is off duty, creating a spare if necessary, or NULL. Requires the mutex. */
static Worker *next_spare(Scheduler *scheduler)
{
    const unsigned place = load_relaxed(&scheduler->on_duty);
    if (scheduler->stopping || place == scheduler->worker_count + scheduler->most_spares)
        return NULL;
    if (place < scheduler->crew_size)
        return crew_member(scheduler, place);
    Worker *spare = memory_new(sizeof *spare, 0, 0);
    if (spare && cml_worker_init(scheduler, spare, place, NULL) == CML_OK)
        return spare;
    memory_free(spare);
    return NULL;
}

bool cml_spares_call(Scheduler *scheduler, Duty duty)
{
    pthread_mutex_lock(&scheduler->mutex);
    Worker *spare = next_spare(scheduler);
    if (!spare) {
        pthread_mutex_unlock(&scheduler->mutex);
        return false;
    }
    const bool needs_thread = !spare->has_os_thread || spare->has_retired;
    spare->has_retired = false;
    spare->poll_at = 0;
    store_relaxed(&spare->pace, PACE_IDLE);
    spare_assign(spare, duty);
    store_relaxed(&spare->asleep, false);
    tally_add(&scheduler->off_duty, spare, -1);
    scheduler->spare_threads += needs_thread;
    add_relaxed(&scheduler->awake, 1);
    store_release(&scheduler->on_duty, spare->place + 1);
    begin_era(scheduler);
    pthread_mutex_unlock(&scheduler->mutex);
    perturb();
    if (!needs_thread) {
        futex_wake(&spare->asleep);
        return true;
    }
    if (spare->has_os_thread)
        pthread_join(spare->os_thread, NULL);
    if (cml_worker_start(spare, spare_main) == CML_OK)
        return true;
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->spare_threads--;
    step_down_and_unlock(spare);
    return false;
}

void cml_spares_dismiss(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    for (unsigned i = load_relaxed(&scheduler->on_duty); i < scheduler->crew_size; i++) {
        store_relaxed(&crew_member(scheduler, i)->asleep, false);
        futex_wake(&crew_member(scheduler, i)->asleep);
    }
    pthread_mutex_unlock(&scheduler->mutex);
}
