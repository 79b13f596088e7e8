/* The biased lock: entering by the bias, revoking it, giving up, biasing again, and draining.
 *
 * Mirrors atomics/lock.[ch], and in UNRANKED atomics/unranked.h. Any acquisition may end a streak, and so bias the
 * lock, and its holder may then forbid the bias. Under sequential consistency an announcement is visible at once, so
 * `flushed` and `dormant` are left to relacy/lock.hpp.
 *
 * No two threads are inside one lock, every thread gets through, and a drained lock has nobody inside.
 *
 *     holds THREE_THREADS
 *     holds CROSSED_REVOCATIONS
 *     holds DRAIN
 *     holds UNRANKED
 *     catches THREE_THREADS CHECK_BEFORE_ANNOUNCING: two_inside
 *     catches THREE_THREADS BIAS_CLEARED_ON_GIVING_UP: two_inside
 *     catches CROSSED_REVOCATIONS TOKEN_KEPT: two_inside
 *     catches DRAIN DRAIN_IGNORES_BIAS: use_after_free
 *     catches UNRANKED LOOKS_AT_ONE_PLACE: two_inside
 */

#include "common.pml"

#define THREADS 3
#define RANKS 2 /* there is one lock of each, and a lock is known by its rank */

errors two_inside, use_after_free, stuck;

byte token[THREADS];
byte announced[THREADS * RANKS] = NONE;
#define held(thread, place) announced[(thread) * RANKS + (place)]
#define is_announced(thread, rank) (held(thread, 0) == rank || held(thread, 1) == rank)

#ifdef UNRANKED
#define place_for(rank) (held(self, 0) == NONE || held(self, 0) == rank -> 0 : 1)
#else
#define place_for(rank) rank
#endif

byte bias[RANKS], last[RANKS];
bool taken[RANKS];

byte inside[RANKS], running;
bool has_effect, freed;

inline lock_biased(rank)
{
#ifndef FAULT_CHECK_BEFORE_ANNOUNCING
    held(self, place_for(rank)) = rank;
#endif
    seen = bias[rank];
    atomic { locked = seen == token[self]; seen = 0 }
    held(self, place_for(rank)) = (locked -> rank : NONE)
}

/* The places are read one at a time. */
inline await_absence(rank)
{
#ifdef FAULT_LOOKS_AT_ONE_PLACE
    held(owner, rank) != rank
#else
    held(owner, 0) != rank;
    held(owner, 1) != rank
#endif
}

/* Leaves `locked` false if it gives up. */
inline revoke_bias(rank, may_give_up)
{
    atomic { owner = last[rank]; seen = bias[rank] }
#ifndef FAULT_TOKEN_KEPT
    token[owner] = token[owner] + (owner != self && token[owner] == seen);
#endif
    if
    :: owner == self -> bias[rank] = 0
    :: owner != self -> await_absence(rank); bias[rank] = 0
    :: owner != self && is_announced(owner, rank) && may_give_up ->
#ifdef FAULT_BIAS_CLEARED_ON_GIVING_UP
        bias[rank] = 0;
#endif
        locked = false
    fi
}

inline count_streak(rank)
{
    last[rank] = self;
    if
    :: bias[rank] = noticed
    :: bias[rank] = noticed; bias[rank] = 0 /* cml_lock_forbid_bias */
    :: skip
    fi
}

inline contend(rank, may_give_up)
{
    noticed = token[self];
    do
    :: may_give_up && taken[rank] -> break
    :: atomic { !taken[rank] -> taken[rank] = true; locked = true }
        when(bias[rank] != 0, revoke_bias(rank, may_give_up));
        if
        :: locked -> count_streak(rank); break
        :: else -> taken[rank] = false; when(is_announced(owner, rank), break)
        fi
    od;
    atomic { noticed = 0; owner = 0; seen = 0 }
}

inline enter(rank, may_give_up)
{
    lock_biased(rank);
    when(!locked, contend(rank, may_give_up));
    atomic { inside[rank] = inside[rank] + locked; check(two_inside, inside[rank] <= 1) }
}

inline leave(rank)
{
    atomic {
        check(use_after_free, !freed);
        inside[rank]--;
        if
        :: held(self, 0) == rank -> held(self, 0) = NONE
        :: held(self, 1) == rank -> held(self, 1) = NONE
        :: else -> taken[rank] = false
        fi
    }
}

#define LOCALS byte seen, owner, noticed; bool locked

proctype user(byte self; byte calls; bool may_give_up; bool nests)
{
    LOCALS;
    do
    :: calls > 0 ->
        enter(0, may_give_up);
        if
        :: locked -> has_effect = true; when(nests, enter(1, false); leave(1)); leave(0)
        :: else
        fi;
        calls--
    :: else -> break
    od;
    running--
}

proctype leaf_user(byte self)
{
    LOCALS;
    enter(1, false);
    leave(1);
    running--
}

/* Moves from one lock to the next as a custodian's walks do, and then takes the second lock in the other place. */
proctype climber(byte self)
{
    LOCALS;
    enter(0, false);
    enter(1, false);
    leave(0);
    leave(1);
    enter(1, false);
    leave(1);
    running--
}

/* cml_lock_drain */
proctype destroyer()
{
    byte owner;
    has_effect;
    !taken[0];
#ifndef FAULT_DRAIN_IGNORES_BIAS
    owner = last[0];
    await_absence(0);
#endif
    freed = true;
    running--
}

init
{
    atomic {
        token[0] = 10; token[1] = 20; token[2] = 30;
        bias[0] = token[0]; last[0] = 0;
        bias[1] = token[1]; last[1] = 1;
#if defined(THREE_THREADS)
        run user(0, 2, false, false); run user(1, 1, true, false); run user(2, 2, false, false); running = 3
#elif defined(CROSSED_REVOCATIONS)
        run user(0, 2, false, true); run user(1, 1, false, true); run leaf_user(2); running = 3
#elif defined(UNRANKED)
        bias[1] = token[0]; last[1] = 0;
        run climber(0); run user(1, 1, true, true); run leaf_user(2); running = 3
#elif defined(DRAIN)
        if
        :: run user(0, 1, false, false)
        :: run user(1, 1, false, false)
        fi;
        run destroyer(); running = 2
#else
#error "no such scenario"
#endif
    }
    atomic { timeout; check(stuck, running == 0) }
}
