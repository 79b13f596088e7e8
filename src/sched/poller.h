/* What the scheduler needs from a reactor. A run has no poller until a descriptor is first used.
 *
 * One idle worker at a time sleeps in `poll` instead of on its futex. While no worker sleeps there, busy workers poll
 * occasionally without sleeping. Several calls may overlap. */
#ifndef SCHED_POLLER_H
#define SCHED_POLLER_H

#include "sched/host.h"

typedef struct Poller Poller;

struct Poller {
    /* Pokes the threads whose descriptors have become ready, and adds them to `woken`. Unless the deadline is 0, first
     * sleeps until the deadline, an event or an interrupt, between locker_sleep and locker_wake. May return early. */
    void (*poll)(Poller *poller, Host *host, cml_time deadline, List *woken);
    /* Ends the sleep of the poll in progress, or else of the next poll that has a deadline. A poll with a deadline of 0
     * must not consume the interrupt. */
    void (*interrupt)(Poller *poller);
    /* At the end of the run, when the other workers are gone. */
    void (*destroy)(Poller *poller);
};

#endif
