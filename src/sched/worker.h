/* A worker's life and its loop. */
#ifndef SCHED_WORKER_H
#define SCHED_WORKER_H

#include "sched/scheduler.h"

void cml_worker_init(Locker *locker, Scheduler *scheduler, Worker *worker, bool virtual_time);

/* Starts an OS thread that runs the worker's loop. Returns 0 or an errno value. */
int cml_worker_start(Worker *worker);

/* These two make the calling OS thread a worker, and an outside thread again. */
void cml_worker_enter(Host *host, Worker *worker);
void cml_worker_leave(Host *host);

/* Runs threads until the scheduler stops. */
void cml_worker_loop(Worker *worker);

#endif
