/* The mutex: parked waiters, retriers, hand-over, overtaking, and a holder that ends.
 *
 * Mirrors sync/mutex*.c. Each step under the mutex's lock is atomic here, and so is a claim. Three threads lock twice
 * each. Whether a locker retries or parks, and whether a retrier is overdue, is left to chance, which covers every
 * value of `heir_blocked` and every shared reading of the clock. In GIVING_UP a waiter may be interrupted at any time,
 * and in ENDING a holder may end. Spinning and ending a turn on a crowded worker are left out: they only repeat the
 * first attempt. So is an interrupted retrier's return of the mutex, which is an ordinary unlock.
 *
 * The mutex has one holder at a time, a free mutex has no parked waiter, a wait that gives up holds nothing, and nobody
 * gets, or stays parked at, a mutex whose holder has ended.
 *
 *     holds PLAIN
 *     holds GIVING_UP
 *     holds ENDING
 *     catches PLAIN FREES_PAST_PARKED: assertion violated
 *     catches PLAIN PARKS_UNCHECKED: assertion violated
 *     catches GIVING_UP LEAVES_UNCHECKED: assertion violated
 *     catches ENDING WAITERS_FORGOTTEN: assertion violated
 */
#define THREADS 3
#define NOBODY THREADS
#define ABANDONED (THREADS + 1)

mtype = { OFF, RETRYING, PARKED, STALE };
mtype place[THREADS] = OFF;
byte list[THREADS], length, holder = NOBODY, inside;
byte i; /* scratch, inside a step */

#define HAS_PARKED (place[0] == PARKED || place[1] == PARKED || place[2] == PARKED)
#define LISTS_PARKED (HAS_PARKED || place[0] == STALE || place[1] == STALE || place[2] == STALE)
#define IS_SETTLED (holder == NOBODY || holder == _pid || holder == ABANDONED)

inline leave(thread)
{
    if
    :: place[thread] != OFF ->
        place[thread] = OFF;
        do
        :: list[i] != thread -> i++
        :: else -> break
        od;
        do
        :: i + 1 < length -> list[i] = list[i + 1]; i++
        :: else -> break
        od;
        length--;
        list[length] = 0;
        i = 0
    :: else
    fi
}

inline take()
{
    if
    :: IS_SETTLED -> leave(_pid); holder = (holder == NOBODY -> _pid : holder); is_settled = true
    :: else
    fi
}

inline pass_on()
{
    holder = NOBODY;
    do
    :: length > 0 && holder == NOBODY ->
        first = list[0];
        if
        :: place[first] == STALE -> leave(first)
        :: place[first] != STALE -> leave(first); holder = first
#ifdef FAULT_FREES_PAST_PARKED
        :: place[first] == RETRYING -> break
#else
        :: place[first] == RETRYING && !LISTS_PARKED -> break
#endif
        fi
    :: else -> break
    od;
    first = 0;
    assert(holder != NOBODY || !HAS_PARKED)
}

inline abandon()
{
    holder = ABANDONED;
#ifndef FAULT_WAITERS_FORGOTTEN
    do
    :: length > 0 -> first = list[0]; leave(first)
    :: else -> break
    od;
    first = 0;
#endif
    assert(!HAS_PARKED)
}

/* Ends with is_settled set, unless the wait was interrupted. */
inline wait()
{
    do
    :: place[_pid] == PARKED || is_settled -> break
    :: else ->
        if
        :: atomic { take() }
        :: atomic {
#ifdef FAULT_PARKS_UNCHECKED
            place[_pid] == RETRYING ->
#else
            !IS_SETTLED ->
#endif
            place[_pid] = PARKED;
            assert(holder != NOBODY)
           };
           break
#ifdef GIVING_UP
        :: break
#endif
        fi
    od;
    if
    :: place[_pid] != PARKED
#ifdef GIVING_UP
    :: atomic { place[_pid] == PARKED -> place[_pid] = STALE }
#endif
    fi;
    atomic {
#ifndef FAULT_LEAVES_UNCHECKED
        take();
#endif
        leave(_pid)
    }
}

active [THREADS] proctype locker()
{
    byte round, first;
    bool is_settled;
    do
    :: round < 2 ->
        round++;
        atomic {
            is_settled = false;
            take();
            if
            :: !is_settled ->
                list[length] = _pid;
                length++;
                if
                :: place[_pid] = RETRYING
                :: place[_pid] = PARKED
                fi
            :: else
            fi
        };
        wait();
        if
        :: is_settled && holder == _pid ->
            inside++;
            assert(inside == 1);
            if
            :: atomic { inside--; pass_on() }
#ifdef ENDING
            :: atomic { abandon() }; break
#endif
            fi
        :: else -> assert(holder != _pid)
        fi
    :: else -> break
    od
}
