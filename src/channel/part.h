/* This layer's part of a Host. */
#ifndef CHANNEL_PART_H
#define CHANNEL_PART_H

#include <cml.h>

typedef struct {
    cml_time time;
    uint64_t calls;
} Progress;

/* What crowding.c remembers of an outside thread. */
typedef struct {
    uint32_t changes, ignored;
    Progress sample;     /* at the start of the present sample */
    const void *channel; /* the channel whose other end the thread looked at last; only compared */
    Progress look;
    /* The OS thread that took the ticket just before this thread's last one; NULL once crowding has counted it. */
    struct Host *ticket_rival;
} Crowding;

#endif
