/* A timer's level is that of the highest group of six bits in which its jiffy differs from the wheel's. When the
 * wheel reaches a bucket above level 0, the timers there move down. */
#include "sched/timers.h"

enum {
    JIFFY_BITS = 14,
    LEVEL_BITS = 6,
    SLACK_SHARE = 10, /* a long timer's slack is at most a tenth of its duration */
};

/* With this slack, many sleeping threads wake a worker about 1,000 times a second. The kernel adds 50 us of its own. */
#define MOST_SLACK CML_US(900)

void cml_wheel_init(Locker *locker, Wheel *wheel, const VirtualClock *clock, bool is_monitored)
{
    lock_init(locker, &wheel->lock);
    atomic_init(&wheel->armed, 0);
    atomic_init(&wheel->has_unstamped, false);
    atomic_init(&wheel->next_due, CML_FOREVER);
    atomic_init(&wheel->wake_by, CML_FOREVER);
    list_init(&wheel->unstamped);
    wheel->shortest_unstamped = is_monitored && !clock ? LONG_TIMER : CML_FOREVER;
    wheel->clock = clock;
    wheel->jiffy_bits = clock ? 0 : JIFFY_BITS;
    wheel->jiffy = (uint64_t)clock_now_by(clock) >> wheel->jiffy_bits;
    for (unsigned level = 0; level < WHEEL_LEVELS; level++)
        wheel->occupied[level] = 0;
}

static uint64_t first_jiffy_of(const Wheel *wheel, unsigned level, unsigned bucket)
{
    const unsigned shift = level * LEVEL_BITS;
    return (wheel->jiffy >> shift >> LEVEL_BITS << LEVEL_BITS | bucket) << shift;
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
    const unsigned bucket = (jiffy >> level * LEVEL_BITS) % WHEEL_BUCKETS;
    Bucket *place = &wheel->buckets[level][bucket];
    if (!(wheel->occupied[level] >> bucket & 1)) {
        wheel->occupied[level] |= UINT64_C(1) << bucket;
        list_init(&place->timers);
        place->first_due = place->wake_by = CML_FOREVER;
    }
    place->first_due = MIN_OF(place->first_due, time_of(wheel, jiffy));
    store_relaxed(&wheel->next_due, MIN_OF(load_relaxed(&wheel->next_due), place->first_due));
    place->wake_by = MIN_OF(place->wake_by, time_after(time_of(wheel, jiffy), timer->slack));
    store_relaxed(&wheel->wake_by, MIN_OF(load_relaxed(&wheel->wake_by), place->wake_by));
    timer->place = level * WHEEL_BUCKETS + bucket;
    list_append(&place->timers, &timer->link);
}

void cml_wheel_vacate(Wheel *wheel, uint32_t place)
{
    if (list_is_empty(&wheel->buckets[place / WHEEL_BUCKETS][place % WHEEL_BUCKETS].timers))
        wheel->occupied[place / WHEEL_BUCKETS] &= ~(UINT64_C(1) << place % WHEEL_BUCKETS);
}

static void fire(Locker *locker, Wheel *wheel, Timer *timer, List *woken)
{
    store_relaxed(&timer->is_spent, true);
    thread_poke(locker, timer->thread, woken);
    subtract_relaxed(&wheel->armed, 1);
    perturb();
    store_release(&timer->wheel, NULL);
}

/* Empties the earliest bucket and returns true, if that bucket is due. */
static bool serve_bucket(Locker *locker, Wheel *wheel, cml_time now, List *woken)
{
    unsigned level = 0;
    while (level < WHEEL_LEVELS && wheel->occupied[level] == 0)
        level++;
    if (level == WHEEL_LEVELS) {
        store_relaxed(&wheel->next_due, CML_FOREVER);
        return false;
    }
    const unsigned bucket = (unsigned)__builtin_ctzll(wheel->occupied[level]);
    const uint64_t jiffy = first_jiffy_of(wheel, level, bucket);
    store_relaxed(&wheel->next_due, wheel->buckets[level][bucket].first_due);
    if (time_of(wheel, jiffy) > now)
        return false;

    wheel->jiffy = jiffy;
    wheel->occupied[level] &= wheel->occupied[level] - 1;
    for (List *timers = &wheel->buckets[level][bucket].timers; !list_is_empty(timers);) {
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

/* The buckets are in order of time, so the search ends within one slack of the first bucket. */
static cml_time find_wake_time(const Wheel *wheel)
{
    cml_time wake_by = CML_FOREVER;
    for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
        for (uint64_t buckets = wheel->occupied[level]; buckets != 0; buckets &= buckets - 1) {
            const Bucket *bucket = &wheel->buckets[level][__builtin_ctzll(buckets)];
            if (bucket->first_due >= wake_by)
                return wake_by;
            wake_by = MIN_OF(wake_by, bucket->wake_by);
        }
    }
    return wake_by;
}

/* Returns the present instant. The clock is read under the lock, and so after every timer to be stamped was armed. */
static cml_time lock_and_stamp(Locker *locker, Wheel *wheel)
{
    lock(locker, &wheel->lock, RANK_SOURCE);
    const cml_time now = clock_now_by(wheel->clock);
    while (!list_is_empty(&wheel->unstamped)) {
        Timer *timer = CONTAINER_OF(list_pop(&wheel->unstamped), Timer, link);
        const cml_time due = time_after(now, timer->duration);
        timer->slack = due < timer->deadline ? (uint32_t)MIN_OF(timer->duration / SLACK_SHARE, MOST_SLACK) : 0;
        timer->deadline = MIN_OF(timer->deadline, due);
        cml_wheel_insert(wheel, timer);
    }
    store_release(&wheel->has_unstamped, false);
    return now;
}

void cml_wheel_stamp(Locker *locker, Wheel *wheel)
{
    lock_and_stamp(locker, wheel);
    unlock(locker, &wheel->lock, RANK_SOURCE);
}

void cml_wheel_serve(Locker *locker, Wheel *wheel, List *woken)
{
    const cml_time now = lock_and_stamp(locker, wheel);
    while (serve_bucket(locker, wheel, now, woken)) {
    }
    wheel->jiffy = (uint64_t)now >> wheel->jiffy_bits;
    store_relaxed(&wheel->wake_by, find_wake_time(wheel));
    unlock(locker, &wheel->lock, RANK_SOURCE);
}
