/* The monitor: an OS thread that looks at a busy run once a millisecond, like Go's sysmon. The monitor neither runs nor
 * interrupts threads. At each look it
 *
 * - makes each worker glance at its next switch;
 * - makes a turn that has lasted since the previous look end at its next call;
 * - wakes an idle worker if tasks, timers or descriptors wait behind a busy worker;
 * - calls spares and sends them off duty, as staffing.h decides;
 * - samples the scheduling delay; see meters.h.
 *
 * The monitor sleeps while every worker is either asleep, or stuck with no work waiting behind it. */
#ifndef SCHED_MONITOR_H
#define SCHED_MONITOR_H

#include "sched/scheduler.h"

/* Returns 0 or -errno. */
int cml_monitor_start(Scheduler *scheduler);

/* Stops the scheduler too. */
void cml_monitor_stop(Scheduler *scheduler);

#endif
