/* What the scheduler needs from a reactor. A run has none until a descriptor is first used.
 *
 * One sleeping worker at a time sleeps in `poll` in place of its futex. While none does, busy workers poll now and
 * then without sleeping. Several calls may overlap. */
#ifndef SCHED_POLLER_H
#define SCHED_POLLER_H

#include "sched/host.h"

typedef struct Poller Poller;

struct Poller {
    /* Pokes the threads whose descriptors have become ready, and lists them. With a deadline other than 0 it first
     * sleeps until then, an event or an interrupt, between locker_sleep and locker_wake. It may return early. */
    void (*poll)(Poller *poller, Host *host, cml_time deadline, List *woken);
    /* Ends the sleep of the present poll with a deadline, or else of the next. A poll without one must not use it up.
     */
    void (*interrupt)(Poller *poller);
    /* At the end of the run, when the other workers are gone. */
    void (*destroy)(Poller *poller);
};

#endif
