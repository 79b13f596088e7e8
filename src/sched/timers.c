/* A timer's level is that of the highest group of six bits in which its jiffy differs from the wheel's. When the
 * wheel reaches a slot above level 0, the timers there move down. */
#include "sched/timers.h"

enum { JIFFY_BITS = 14, LEVEL_BITS = 6 };

void cml_wheel_init(Locker *locker, Wheel *wheel, const VirtualClock *clock)
{
    lock_init(locker, &wheel->lock);
    atomic_init(&wheel->armed, 0);
    atomic_init(&wheel->has_unstamped, false);
    atomic_init(&wheel->next_due, CML_FOREVER);
    list_init(&wheel->unstamped);
    wheel->clock = clock;
    wheel->jiffy_bits = clock ? 0 : JIFFY_BITS;
    wheel->jiffy = (uint64_t)clock_now_by(clock) >> wheel->jiffy_bits;
    for (unsigned level = 0; level < WHEEL_LEVELS; level++)
        wheel->occupied[level] = 0;
}

static uint64_t first_jiffy_of(const Wheel *wheel, unsigned level, unsigned slot)
{
    const unsigned shift = level * LEVEL_BITS;
    return (wheel->jiffy >> shift >> LEVEL_BITS << LEVEL_BITS | slot) << shift;
}

static cml_time time_of(const Wheel *wheel, uint64_t jiffy)
{
    return jiffy > (uint64_t)CML_FOREVER >> wheel->jiffy_bits ? CML_FOREVER : (cml_time)(jiffy << wheel->jiffy_bits);
}

void cml_wheel_insert(Wheel *wheel, Timer *timer)
{
    const uint64_t due = ((uint64_t)MAX_OF(timer->deadline, 0) + (1U << wheel->jiffy_bits) - 1) >> wheel->jiffy_bits;
    const uint64_t jiffy = MAX_OF(due, wheel->jiffy);
    const unsigned level = (63U - (unsigned)__builtin_clzll((jiffy ^ wheel->jiffy) | 1)) / LEVEL_BITS;
    const unsigned slot = (jiffy >> level * LEVEL_BITS) % WHEEL_SLOTS;
    Slot *place = &wheel->slots[level][slot];
    if (!(wheel->occupied[level] >> slot & 1)) {
        wheel->occupied[level] |= UINT64_C(1) << slot;
        list_init(&place->timers);
        place->first_due = CML_FOREVER;
    }
    place->first_due = MIN_OF(place->first_due, time_of(wheel, jiffy));
    store_relaxed(&wheel->next_due, MIN_OF(load_relaxed(&wheel->next_due), place->first_due));
    timer->place = level * WHEEL_SLOTS + slot;
    list_append(&place->timers, &timer->link);
}

void cml_wheel_vacate(Wheel *wheel, uint32_t place)
{
    if (list_is_empty(&wheel->slots[place / WHEEL_SLOTS][place % WHEEL_SLOTS].timers))
        wheel->occupied[place / WHEEL_SLOTS] &= ~(UINT64_C(1) << place % WHEEL_SLOTS);
}

static void fire(Locker *locker, Wheel *wheel, Timer *timer, List *woken)
{
    thread_poke(locker, timer->thread, woken);
    subtract_relaxed(&wheel->armed, 1);
    perturb();
    store_release(&timer->wheel, NULL);
}

/* Empties the earliest slot if its time has come, and says whether it had. */
static bool serve_slot(Locker *locker, Wheel *wheel, cml_time now, List *woken)
{
    unsigned level = 0;
    while (level < WHEEL_LEVELS && wheel->occupied[level] == 0)
        level++;
    if (level == WHEEL_LEVELS) {
        store_relaxed(&wheel->next_due, CML_FOREVER);
        return false;
    }
    const unsigned slot = (unsigned)__builtin_ctzll(wheel->occupied[level]);
    const uint64_t jiffy = first_jiffy_of(wheel, level, slot);
    store_relaxed(&wheel->next_due, wheel->slots[level][slot].first_due);
    if (time_of(wheel, jiffy) > now)
        return false;

    wheel->jiffy = jiffy;
    wheel->occupied[level] &= wheel->occupied[level] - 1;
    for (List *timers = &wheel->slots[level][slot].timers; !list_is_empty(timers);) {
        Timer *timer = CONTAINER_OF(list_pop(timers), Timer, link);
        __builtin_prefetch(timers->next->next);
        __builtin_prefetch(&timer->thread->lock);
        if (level == 0)
            fire(locker, wheel, timer, woken);
        else
            cml_wheel_insert(wheel, timer);
    }
    return true;
}

void cml_wheel_serve(Locker *locker, Wheel *wheel, List *woken)
{
    lock(locker, &wheel->lock, RANK_SOURCE);
    const cml_time now = clock_now_by(wheel->clock); /* under the lock, so after the arming of all that it stamps */
    while (!list_is_empty(&wheel->unstamped)) {
        Timer *timer = CONTAINER_OF(list_pop(&wheel->unstamped), Timer, link);
        timer->deadline = MIN_OF(timer->deadline, time_after(now, timer->duration));
        cml_wheel_insert(wheel, timer);
    }
    store_release(&wheel->has_unstamped, false);
    while (serve_slot(locker, wheel, now, woken)) {
    }
    wheel->jiffy = (uint64_t)now >> wheel->jiffy_bits;
    unlock(locker, &wheel->lock, RANK_SOURCE);
}
