/* What a worker does when it has no thread to run. */
#ifndef SCHED_IDLE_H
#define SCHED_IDLE_H

#include "sched/scheduler.h"

void cml_idle_init(Scheduler *scheduler);

/* Looks for a task, and sleeps while there is none. NULL once the scheduler stops. */
Task *cml_idle_find_work(Host *host);

/* Hands a claimed thread to its scheduler, from anywhere. */
void cml_idle_post(Thread *thread);

/* Moves ready tasks of the caller's to another worker of the same scheduler. */
void cml_idle_give(Host *host, Worker *worker, List *tasks);

/* Moves what has been posted to the caller's ready queue. */
void cml_idle_collect_mail(Host *host);

/* Fires the due timers of any worker, and makes their threads ready on the caller's. */
void cml_idle_serve_timers(Host *host, Wheel *wheel);

/* Polls without sleeping, if nobody has polled for a while. */
void cml_idle_poll(Host *host, Poller *poller);

/* Makes the workers leave their loops. No thread may be left. */
void cml_scheduler_stop(Scheduler *scheduler);

/* Whether it has threads, and on_quiet's condition holds. Two equal eras mean that it held all the time in between. */
bool cml_scheduler_is_quiet(Scheduler *scheduler, uint64_t *era);

#endif
