/* A worker's set-up, and its loop. */
#ifndef SCHED_WORKER_H
#define SCHED_WORKER_H

#include "sched/scheduler.h"

/* Sets a worker up, and adds it to the end of the crew. The clock may be NULL. Returns 0 or -ENOMEM. */
int cml_worker_init(Scheduler *scheduler, Worker *worker, unsigned number, const VirtualClock *clock);

/* Starts an OS thread for the worker. Returns 0 or -errno. */
int cml_worker_start(Worker *worker, void *(*main)(void *worker));

/* cml_worker_enter makes the calling OS thread a worker, and cml_worker_leave makes it an outside thread again. */
void cml_worker_enter(Host *host, Worker *worker);
void cml_worker_leave(Host *host);

/* Runs threads until the scheduler stops, or a spare's duty is over. */
void cml_worker_loop(Worker *worker);

#endif
