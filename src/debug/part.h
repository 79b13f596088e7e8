/* This layer's part of a Thread. */
#ifndef DEBUG_PART_H
#define DEBUG_PART_H

#include <cml.h>

/* Who woke a thread, and when, for a trace. */
typedef struct {
    cml_time at;
    uint32_t track; /* the waker's; 0 if a timer or a descriptor woke the thread */
} Waker;

#endif
