/* How many spares a run should have. This file only decides: it reads no clock and touches no worker.
 *
 * A worker is "lively" while it is idle or makes calls, and "general" if it may take any task. A "step" is a period of
 * the monitor in which a worker makes calls. A "phase" is the time over which one quota is measured.
 *
 * - Urgent threads get a spare as soon as no worker is lively. The wait grows with the number of stuck workers.
 * - Other tasks get a spare when all general workers have been stuck for a while. The wait doubles with each such
 *   spare, since more OS threads do not compute faster.
 * - When workers block in the kernel, the quota of general workers is found by hill climbing, as in .NET's thread pool:
 *   a change is kept only if more workers get more done. So few workers queue for one lock. */
#ifndef SCHED_STAFFING_H
#define SCHED_STAFFING_H

#include "sched/scheduler.h"

/* What the monitor saw at one look. */
typedef struct {
    cml_time now;
    cml_time stall;         /* since any worker was lively */
    cml_time general_stall; /* since a general worker was lively */
    unsigned busy;          /* the workers that are awake */
    unsigned generals;      /* the general workers, within the quota or not */
    unsigned leaving;       /* the general workers whose duty is over */
    unsigned idle_generals;
    unsigned stand_ins; /* the other workers that are stuck, each in an urgent thread */
    unsigned steps;     /* the general workers that have made calls since the last look */
    unsigned calls;     /* of all workers, as cml_staffing_weigh_calls counts them */
    unsigned steppers;  /* the general workers that have made a step in the present phase, or are stuck for good */
    bool has_urgent;    /* a timer is due, a thread is urgent or in a stuck worker's slot, or no worker polls */
    bool has_tasks;
} Survey;

/* A worker that makes fewer calls than this between two looks may be spending its time in the kernel. */
enum { CRAWL = 64 };

/* What the kernel reports. Sampling it takes system calls. */
typedef struct {
    unsigned sampled, blocked; /* of the busy workers */
    cml_time cpu_time;         /* of the process */
} Load;

/* The outcome of a phase. */
typedef struct {
    unsigned quota;
    unsigned size; /* the quota, plus the stand-ins if workers block */
    double step_rate, call_rate, cores_used;
} Outcome;

typedef struct {
    unsigned fewest, most; /* constant, as are `sample` and `sample_arg` */
    Load (*sample)(void *arg);
    void *sample_arg;

    unsigned quota; /* of general workers, the regular ones included */
    cml_time granted_at, grew_at, relaxed_at;
    cml_time stepped_at;  /* when a general worker last made a step, or the tasks began to wait */
    cml_time usual_stall; /* the longest recent time between two steps */

    cml_time began, cpu_time; /* at the start of the present phase; `began` is 0 outside a phase */
    uint64_t steps, calls;
    bool has_stepped; /* since the tasks began to wait */
    bool has_failed;  /* a trial has failed since the tasks began to wait */
    bool is_settling; /* the phase follows a change, and does not count */
    bool is_trial;    /* the quota has changed from that of `before` */
    bool climbs;      /* the next change is upwards */
    unsigned holds;   /* phases before the next change */
    Outcome before;
} Staffing;

void cml_staffing_init(Staffing *staffing, unsigned workers, unsigned most_spares, Load (*sample)(void *arg),
                       void *arg);

/* Updates the quota. Returns the duty of a spare that is needed beyond the quota, or DUTY_OVER for none. */
Duty cml_staffing_review(Staffing *staffing, const Survey *survey);

/* Returns a worker's progress since the last look. `streak` is the number of consecutive looks that have seen a
 * step. */
unsigned cml_staffing_weigh_calls(uint64_t calls, uint64_t streak);

/* Returns how long all `busy` workers must have been stuck before urgent threads get another spare. */
cml_time cml_staffing_urgent_wait(unsigned busy);

#endif
