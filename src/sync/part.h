/* This layer's part of a Host. */
#ifndef SYNC_PART_H
#define SYNC_PART_H

#include <cml.h>

/* What standoff.c remembers of the collisions at one mutex. The record belongs to the OS thread. */
typedef struct {
    const void *lockings;   /* the mutex's counter; only compared */
    cml_time since;         /* the start of the present sample */
    uint32_t lockings_then; /* the counter's value at that time */
    uint32_t collisions;    /* in the present sample */
    uint32_t failures;      /* trials in a row that did not pay */
    uint32_t moves;         /* lockers are to park at this many more collisions */
    uint32_t idle_at;       /* the counter's value when a locker last found the mutex with an heir */
    uint32_t idle_looks;    /* the lockers in a row that have found it so, at that value */
} Standoff;

#endif
