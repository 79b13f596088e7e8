/* A bounded channel: its two ends, their limits, and the waiters on whose behalf a caller moves a value.
 *
 * Mirrors channel/bounded.[ch] and `block` in message/plain.c. A waiter's offer goes stale when a rival claims it, as
 * another event of its choice or a cancellation would. bounded_attempt_quickly is the case of attempt_side in which
 * the limit has not been reached.
 *
 * Each value whose send gave OK is received once or is still inside, and in its sender's order. Nobody overtakes a
 * waiter, and nobody stays parked who could move. The channel is not touched after an early release (C7).
 *
 *     holds SENDERS_WAIT
 *     holds RECEIVERS_WAIT
 *     holds CLOSE
 *     holds EARLY_RELEASE
 *     catches RECEIVERS_WAIT STOP_AT_STALE_OFFER: out_of_order
 *     catches SENDERS_WAIT NO_LOOK_UNDER_LOCK: out_of_order
 *     catches CLOSE LIMITS_KEPT: sent_after_close
 *     catches EARLY_RELEASE NO_DRAIN: use_after_free
 */

#define THREADS 3
#include "waiting.pml"

#if defined(SENDERS_WAIT)
#define CAPACITY 1
#else
#define CAPACITY 2
#endif

errors overtaking, sent_after_close, overflow;

bool taken[2], closed, freed;
byte done[2], limit[2], ring[CAPACITY];
chan waiters[2] = [THREADS] of { byte };
byte data[THREADS]; /* a value: 2 * sender + its number, counted from 0 */

byte sent, received; /* sets of values, for the properties */

#define REACH(side) (done[1 - side] + (side == SEND -> CAPACITY : 0))
#define CAN_MOVE(side) (done[side] != REACH(side))
#define touch check(use_after_free, !freed)

inline lock_end(end) { atomic { lock(taken[end]); touch } }
inline unlock_end(end) { atomic { touch; unlock(taken[end]) } }
inline lock_both() { lock_end(SEND); lock_end(RECEIVE) }

inline unlock_both()
{
    atomic {
#ifndef FAULT_LIMITS_KEPT
        limit[SEND] = done[SEND];
        limit[RECEIVE] = done[RECEIVE];
#endif
        unlock_end(RECEIVE)
    }
    unlock_end(SEND)
}

inline deliver(value)
{
    check(lost_or_doubled, !HAS(received, value));
    check(out_of_order, value % 2 == 0 || !HAS(sent, value - 1) || HAS(received, value - 1));
    received = received | BIT(value)
}

/* bounded_move */
inline move(end, thread)
{
    atomic {
        check(overflow, CAN_MOVE(end));
        if
        :: end == SEND -> check(sent_after_close, !closed); ring[done[end] % CAPACITY] = data[thread]
        :: else -> deliver(ring[done[end] % CAPACITY])
        fi;
        done[end]++
    }
}

inline move_for_self()
{
    check(overtaking, len(waiters[side]) == 0);
    move(side, self);
    status = OK
}

/* queue_claim_first */
inline claim_first(queue)
{
    claimed = false;
    do
    :: atomic { !claimed && len(queue) > 0 -> queue ? <waiter>; claim(waiter, claimed) }
       queue ? _
#ifdef FAULT_STOP_AT_STALE_OFFER
       ; break
#endif
    :: else -> break
    od
}

inline attempt_with_waiters()
{
    lock_both();
    claim_first(waiters[1 - side]);
    atomic {
        if
        :: claimed && side == SEND -> deliver(data[self]); status = OK
        :: claimed && side == RECEIVE -> move(RECEIVE, self); move(SEND, waiter); status = OK
        :: !claimed && CAN_MOVE(side) && (side == RECEIVE || !closed) -> move_for_self()
        :: else -> status = (closed -> CLOSED : AGAIN)
        fi;
        when(claimed, result[waiter] = OK)
    }
    unlock_both();
    atomic { wake_all(claimed << waiter); waiter = 0 }
}

inline attempt_side()
{
    attended = len(waiters[1 - side]) > 0;
    if
    :: !attended ->
        atomic {
            lock_end(side);
#ifndef FAULT_NO_LOOK_UNDER_LOCK
            attended = len(waiters[1 - side]) > 0;
#endif
            when(done[side] == limit[side] && !attended && (side == RECEIVE || !closed), limit[side] = REACH(side))
        }
        atomic {
            if
            :: done[side] != limit[side] -> move_for_self(); attended = false
            :: else -> status = (closed -> CLOSED : AGAIN)
            fi
        }
        unlock_end(side)
    :: else
    fi;
    when(attended, attempt_with_waiters())
}

inline block()
{
    atomic { waiting = waiting | BIT(self); result[self] = AGAIN }
    lock_both();
    atomic {
        claimed = CAN_MOVE(side) || closed;
        when(!claimed, waiters[side] ! self)
    }
    unlock_both();
    when(claimed, atomic { claim(self, claimed) });
    if
    :: !claimed ->
        wait_for_claimant(self);
        status = result[self];
        if
        :: waiters[side] ?? [eval(self)] ->
            lock_both();
            when(waiters[side] ?? [eval(self)], waiters[side] ?? eval(self));
            unlock_both()
        :: else
        fi
    :: else
    fi
}

proctype caller(byte self; bit side; byte calls; bool releases)
{
    byte waiter;
    bool claimed, attended;
    mtype status;
    data[self] = 2 * self;
    do
    :: atomic { calls > 0 -> status = AGAIN }
        do
        :: status == AGAIN -> attempt_side(); when(status == AGAIN, block())
        :: else -> break
        od;
        atomic {
            sent = sent | ((side == SEND && status == OK) << data[self]);
            data[self]++;
            calls--
        }
    :: else -> break
    od;
    if
    :: releases ->
#ifndef FAULT_NO_DRAIN
        !taken[SEND];
        !taken[RECEIVE];
#endif
        freed = true
    :: else
    fi;
    running = running & ~BIT(self)
}

proctype rival(byte thread)
{
    bool claimed;
    atomic { claim(thread, claimed); when(claimed, result[thread] = ELSEWHERE) }
    wake_all(claimed << thread)
}

proctype closer()
{
    byte side, waiter, refused;
    bool claimed;
    lock_both();
    closed = true;
    do
    :: side == 2 -> break
    :: else ->
        claim_first(waiters[side]);
        atomic {
            if
            :: claimed -> result[waiter] = CLOSED; refused = refused | BIT(waiter)
            :: else -> side++
            fi
        }
    od;
    unlock_both();
    wake_all(refused)
}

inline start(thread, side, calls, releases)
{
    running = running | BIT(thread);
    run caller(thread, side, calls, releases)
}

init
{
    atomic {
        limit[SEND] = CAPACITY;
#if defined(SENDERS_WAIT)
        start(0, SEND, 2, false); start(1, SEND, 1, false); start(2, RECEIVE, 2, false); run rival(1)
#elif defined(RECEIVERS_WAIT)
        start(0, SEND, 2, false); start(1, RECEIVE, 1, false); start(2, RECEIVE, 1, false); run rival(1)
#elif defined(CLOSE)
        start(0, SEND, 2, false); start(1, SEND, 1, false); start(2, RECEIVE, 1, false); run closer()
#elif defined(EARLY_RELEASE)
        start(2, RECEIVE, 2, true);
        if
        :: start(0, SEND, 2, false)
        :: start(0, SEND, 1, false); start(1, SEND, 1, false)
        :: run closer()
        fi
#else
#error "no such scenario"
#endif
    }

    atomic {
        await_standstill();
        check(lost_wake_up, len(waiters[SEND]) == 0 || !(closed || CAN_MOVE(SEND)));
        check(lost_wake_up, len(waiters[RECEIVE]) == 0 || !(closed || CAN_MOVE(RECEIVE)));
        do
        :: CAN_MOVE(RECEIVE) -> move(RECEIVE, 0)
        :: else -> break
        od;
        check(lost_or_doubled, sent == received)
    }
}
