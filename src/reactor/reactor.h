/* A run's poller, which turns the selector's notices into news for readiness records. */
#ifndef REACTOR_REACTOR_H
#define REACTOR_REACTOR_H

#include "reactor/watches.h"
#include "wait/scope.h"

typedef struct {
    Poller poller;
    Selector *selector;
    uint64_t serial; /* unique among the process's reactors, and never 0 */
    Watches watches;
} Reactor;

/* Returns the reactor of the caller's run, or NULL if the run has none yet or there is no run. */
INLINE Reactor *reactor_if_any(const Host *host)
{
    return host->scheduler ? (Reactor *)load_acquire(&host->scheduler->poller) : NULL;
}

/* Makes sure that the caller's run has a reactor. Returns CML_OK, CML_NO_RUN or -errno. */
int cml_reactor_start(void);

/* Has the reactor of the caller's run, started if need be, tell the readiness record about fd. Returns a status. */
int cml_reactor_add(int fd, unsigned interest, Readiness *readiness);

/* Undoes cml_reactor_add, if the caller's run has registered fd. */
void cml_reactor_remove(int fd);

/* Returns cml_sync(event). The wait is made inside cml_call_aside, so it never becomes a branch's offer. */
int cml_sync_aside(Shield strength, cml_event event);

/* Whether a caller's array can have the size that the caller states. */
INLINE bool is_valid_buffer(const void *buffer, size_t size)
{
    return (buffer || size == 0) && size <= PTRDIFF_MAX;
}

#endif
