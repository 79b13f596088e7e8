/* For a report: the mutexes that threads wait for, and the names of the threads that hold them.
 *
 * A holder may end at any time, so a waiter's line cannot follow the mutex's pointer to the holder. The report first
 * lists the holders' addresses, and names each holder where it is safe to read: on a roster, or in the list of hosts.
 */
#ifndef DEBUG_HOLDERS_H
#define DEBUG_HOLDERS_H

#include "thread/run_state.h"

/* A mutex that is held and awaited. Either address may be stale, and serves only for comparing. */
typedef struct {
    const Thread *holder;
    const Object *mutex;
    char *mutex_label;
    char *holder_label; /* only in a holder's first Holding; NULL if the holder was not found */
} Holding;

typedef struct {
    Holding *holdings; /* in the order of their holders, and then of their labels */
    size_t count, room;
    size_t unnamed; /* holders */
    bool lacks_memory;
} Holders;

enum { OUTSIDE_LABEL_SIZE = THREAD_LABEL_SIZE + 32 };

/* Finds the holders that the threads of one run wait for; or, if `run` is NULL, those that any thread of the process
 * waits for. `runs` is the registry's list, which the caller has locked. The caller frees the result. */
Holders cml_holders_find(Host *host, List *runs, Run *run);
void cml_holders_free(Holders *holders);

/* Returns the first of a thread's Holdings, or NULL. The others follow it. */
const Holding *cml_holders_of(const Holders *holders, const Thread *thread);

/* The rest is for a caller that holds the lock of the thread in question. */

/* Whether the thread waits, and has finished writing its offers. They last until the thread's lock is released. */
bool cml_has_whole_offers(const Thread *thread);

/* Returns the mutex that an offer needs, either to lock it or as a condition's mutex; or NULL. */
const Object *cml_mutex_of_offer(const Offer *offer);

/* Says which outside thread a host is: a blocking call of some thread, or one of the program's OS threads. */
void cml_outside_label(const Host *host, char label[static OUTSIDE_LABEL_SIZE]);

#endif
