/* A newborn: a spawned thread that has not started. */
#ifndef SCHED_NEWBORN_H
#define SCHED_NEWBORN_H

#include "sched/thread.h"

enum { NEWBORN_COPY_SIZE = 64 }; /* a spawn copies an argument of this size without an allocation */

/* A newborn reserves a stack, which it uses only if no warm stack is available. */
typedef struct Newborn {
    Task task;
    char *stack;
    StackPool *stacks;
    /* The remaining fields are for the thread's entry function. */
    cml_fn *fn;
    void *arg;
    struct cml_group *group;
    struct cml_custodian *custodian;
    char *name;
    const char *site;
    size_t copy_size;
    bool pinned;
    IF_THREAD_SANITIZER(void *fiber;)
    _Alignas(void *) char copy[NEWBORN_COPY_SIZE];
} Newborn;

#endif
