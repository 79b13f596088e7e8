/* The monitor: an OS thread that looks at a busy run once a millisecond, after Go's sysmon. It runs no thread, and
 * interrupts none. At each look it
 *
 * - makes each worker glance at its next switch, and ends a turn that has lasted since the last look at its next call;
 * - wakes an idle worker if tasks, timers or descriptors wait behind a busy one;
 * - calls spares and sends them off duty, as staffing.h decides;
 * - samples the scheduling delay; see meters.h.
 *
 * It sleeps while every worker does, and while those that do not are stuck with nothing waiting behind them. */
#ifndef SCHED_MONITOR_H
#define SCHED_MONITOR_H

#include "sched/scheduler.h"

/* Returns 0 or -errno. */
int cml_monitor_start(Scheduler *scheduler);

/* Stops the scheduler too. */
void cml_monitor_stop(Scheduler *scheduler);

#endif
