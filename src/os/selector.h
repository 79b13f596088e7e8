/* The kernel's notices of readiness. This is all that a back end provides: epoll.c does so with EPOLLET, and kqueue
 * could with EV_CLEAR and EVFILT_USER. Any OS thread may make any call, and calls may overlap. */
#ifndef OS_SELECTOR_H
#define OS_SELECTOR_H

#include <cml.h>

typedef struct Selector Selector;

enum {
    NOTICE_READABLE = 1,
    NOTICE_WRITABLE = 2,
    NOTICE_IRREGULAR = 4, /* a hang-up, an error or urgent data: a short read may leave something behind */
    NOTICE_HANGUP = 8,    /* the peer may have hung up */
};

/* A number may be registered once in each of these sets, so a wait on a borrowed descriptor needs no duplicate. */
typedef enum { FD_OWNED, FD_BORROWED, FD_SETS } FdSet;

/* One wait fetches so many notices, which spreads the cost of its system call and keeps its Harvest near a page. */
enum { MOST_NOTICES = 144 };

typedef struct {
    void *tag;
    unsigned news;
} Notice;

/* Room for one wait. A wait may be made on any thread's stack, and there this much would cost each thread a page. */
typedef struct {
    Notice notices[MOST_NOTICES];
    uint64_t kernel_events[2 * MOST_NOTICES];
} Harvest;

/* Returns 0 or -errno. */
int cml_selector_open(Selector **out);
void cml_selector_close(Selector *selector);

/* Asks for a notice of fd's present state, and of each later change, in the directions of the interest. The request
 * replaces any earlier request. Returns 0 or -errno, which is -EPERM for a descriptor that is always ready. */
int cml_selector_add(Selector *selector, FdSet set, int fd, unsigned interest, void *tag);

/* A notice that a concurrent wait has fetched may still arrive. */
void cml_selector_remove(Selector *selector, FdSet set, int fd);

/* Returns the count of notices in the harvest. The deadline and interrupts are those of Poller. */
unsigned cml_selector_wait(Selector *selector, cml_time deadline, Harvest *harvest);
void cml_selector_interrupt(Selector *selector);

#endif
