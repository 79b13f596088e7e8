/* The borrowed descriptors that a run's threads wait for, by number.
 *
 * A number is registered while it has waiters or borrows, which share one readiness record. The owner may close the
 * descriptor and get the number again at any time, so each new waiter renews the registration. */
#ifndef REACTOR_WATCHES_H
#define REACTOR_WATCHES_H

#include <pthread.h>

#include "reactor/readiness.h"

typedef struct {
    Readiness *readiness; /* NULL while the number has no waiters */
    uint32_t waiters[DIRECTIONS];
} Watch;

typedef struct {
    pthread_mutex_t mutex; /* covers the rest, and the changes to the selector, which the kernel serializes anyway */
    Watch *by_number;
    size_t capacity;
} Watches;

#define NO_WATCHES                         \
    {                                      \
        .mutex = PTHREAD_MUTEX_INITIALIZER \
    }

/* Counts a waiter, and stores the gate that opens when fd is ready in the direction. Returns CML_OK or -errno. */
int cml_watches_join(Watches *watches, Selector *selector, int fd, Direction direction, Gate **gate);

/* Undoes a successful cml_watches_join. The waiter must have left the gate. */
void cml_watches_leave(Watches *watches, Selector *selector, int fd, Direction direction);

void cml_watches_destroy(Watches *watches);

#endif
