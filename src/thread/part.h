/* This layer's part of a Thread. */
#ifndef THREAD_PART_H
#define THREAD_PART_H

#include "base/compiler.h"

typedef struct {
    struct cml_group *group;         /* the group that the thread is a member of */
    struct cml_thread *handle;       /* NULL unless cml_thread_start made the thread */
    char *run_error;                 /* what cml_run_error returns */
    bool is_announcing;              /* the thread is in the run's on_failure callback */
    atomic_bool is_in_blocking_call; /* for dumps */
} LifePart;

#endif
