/* How many spares a run should have. This file only decides: it reads no clock and touches no worker.
 *
 * - Urgent threads get a spare as soon as no worker is lively, though less readily the more are stuck already.
 * - Other tasks get one when the general workers have all been stuck for a while. The wait doubles with each such
 *   spare, since more OS threads do not compute faster.
 * - Where workers block in the kernel, the quota of general workers is found by hill climbing, as in .NET's thread
 *   pool: a change stands only if more workers get more done. So a crowd that queues for one lock stays small. */
#ifndef SCHED_STAFFING_H
#define SCHED_STAFFING_H

#include "sched/scheduler.h"

/* What the monitor saw at one look. A worker is lively while it is idle, or makes calls. */
typedef struct {
    cml_time now;
    cml_time stall;         /* since any worker was lively */
    cml_time general_stall; /* since a general worker was lively */
    unsigned busy;          /* the workers that are awake */
    unsigned generals;      /* the workers that may take any task, be they within the quota or not */
    unsigned leaving;       /* those among them whose duty is over */
    unsigned idle_generals;
    unsigned stand_ins; /* the other workers that are stuck, each in an urgent thread */
    unsigned steps;     /* the general workers that have made calls since the last look */
    unsigned calls;     /* of all workers, as cml_staffing_weigh_calls counts them */
    unsigned steppers;  /* the general workers that have made a step in the present stretch, or are stuck for good */
    bool has_urgent; /* a timer is due, a thread is urgent or in a stuck worker's slot, or nobody minds descriptors */
    bool has_tasks;
} Survey;

/* A worker that makes fewer calls than this between two looks may be spending its time in the kernel. */
enum { CRAWL = 64 };

/* What the kernel says, which takes system calls to find out. */
typedef struct {
    unsigned sampled, blocked; /* of the busy workers */
    cml_time cpu_time;         /* of the process */
} Load;

/* The outcome of a stretch of time with one quota. */
typedef struct {
    unsigned quota;
    unsigned size; /* the quota, and the stand-ins if workers block */
    double step_rate, call_rate, cores_used;
} Outcome;

typedef struct {
    unsigned fewest, most; /* constant, as are the next two */
    Load (*sample)(void *arg);
    void *sample_arg;

    unsigned quota; /* of general workers, the regular ones included */
    cml_time granted_at, grew_at, relaxed_at;
    cml_time stepped_at;  /* when a general worker last made a step, or the tasks began to wait */
    cml_time usual_stall; /* the longest time between two steps, of late */

    cml_time began, cpu_time; /* the present stretch; 0 while there is none */
    uint64_t steps, calls;
    bool has_stepped; /* since the tasks began to wait */
    bool has_failed;  /* a trial has, since then */
    bool is_settling; /* the stretch follows a change, and does not count */
    bool is_trial;    /* the quota has changed from that of `before` */
    bool climbs;      /* the next change is upwards */
    unsigned holds;   /* stretches before the next change */
    Outcome before;
} Staffing;

void cml_staffing_init(Staffing *staffing, unsigned workers, unsigned most_spares, Load (*sample)(void *arg),
                       void *arg);

/* Updates the quota. Returns the duty of a spare that is needed beyond the quota, or DUTY_OVER for none. */
Duty cml_staffing_review(Staffing *staffing, const Survey *survey);

/* Returns how much a worker has got done since the last look, if so many looks in a row have seen it make a step. */
unsigned cml_staffing_weigh_calls(uint64_t calls, uint64_t streak);

/* How long all of so many workers must have been stuck before urgent threads get one more. */
cml_time cml_staffing_urgent_wait(unsigned busy);

#endif
