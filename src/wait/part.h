/* This layer's part of a Thread. */
#ifndef WAIT_PART_H
#define WAIT_PART_H

#include <cml.h>

#include "base/compiler.h"

struct Host;
struct Thread;

/* A mutex, in the list of those that a thread holds. The list is the thread's own, except that whoever hands the
 * waiting thread a mutex adds that mutex. */
typedef struct Hold {
    struct Hold *_Atomic next;
    struct Hold *_Atomic *previous; /* the pointer that points to this entry */
    /* Empties the list. Whoever ends a thread whose list is not empty calls this function. */
    void (*abandon_all)(struct Host *host, struct Thread *holder);
} Hold;

/* What changes as a thread goes from its own stack to a branch's. */
typedef struct {
    struct Branch *guard;            /* the branch whose offer the next wait will be, if any */
    struct Scope *scope;             /* the innermost scope */
    struct cml_custodian *custodian; /* the current custodian */
    char *stack;                     /* NULL on an OS thread's own stack */
    const struct Binding *bindings;  /* the newest scoped value; see binding.c */
} Strand;

/* Whether a user's function is running where the thread must not be switched; see extend/confine.h. */
typedef enum { UNCONFINED, CONFINED, CONFINED_UNDER_LOCK } Confinement;

typedef struct {
    struct Offer *chosen; /* the offer that a claimant committed, with `result`; NULL after a poke */
    atomic_bool alert;    /* the next wait must look at the scopes first; cleared only under the thread's lock */
    uint8_t forced;       /* shields of this strength or less no longer hold; under the thread's lock */
    uint8_t leftovers;    /* what is to be done about the other offers; see offer.h */
    bool failed;          /* the thread is unwinding after cml_fail */
    uint32_t offer_count;
    struct Offer *offers; /* what the thread waits on */
    ssize_t result;
    cml_time deadline;   /* the earliest of the thread's limits; out of date while `alert` is set */
    Strand strand;       /* its first field is the last that a plain wait touches */
    cml_time noticed;    /* limits up to this instant are known to have passed */
    struct Limit *limit; /* the scope that `deadline` comes from, or NULL; out of date while `alert` is set */
    Hold *_Atomic holds; /* the mutexes that the thread holds; reports test the field for NULL */
    struct Loan *loans;  /* see sync/mutex.h */
    struct cml_mutex *_Atomic orphans; /* the holds that have lost their last references; others push by CAS */
    bool has_left_shield;              /* since the scopes were last walked */
    bool is_trying; /* the offers are a try's; set before the first is queued, and cleared after the last has gone */
    uint8_t confinement; /* a Confinement */
} WaitPart;

#endif
