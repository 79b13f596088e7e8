/* A race. The caller starts the racers whose delays pass. A racer that fails starts the next racer itself, if the next
 * is due, before leaving the group. So the group is empty only once the race is over. */
#include <limits.h>

#include "base/memory.h"
#include "choice/choose.h"
#include "message/plain.h"
#include "thread/call.h"

/* A race of this many racers needs no allocation. */
enum { FEW_RACERS = 8 };

typedef enum { LANE_WAITING, LANE_STARTED, LANE_FAILED } Lane;

typedef struct {
    const char *site;
    cml_racer *racers;
    size_t count;
    cml_racer **delayed; /* the racers that do not start at once, soonest first */
    size_t delayed_count;
    bool is_over;     /* the caller has seen that every racer has ended */
    cml_group *group; /* its lock covers the rest */
    uint8_t *lanes;   /* a Lane for each racer */
    size_t failed;    /* the racers before this index have all failed */
    int winner;       /* or -1 */
    int first_error;
} Race;

typedef struct {
    Race *race;
    cml_racer *racer;
} Entry;

static bool starts_at_once(const Race *race, const cml_racer *racer)
{
    return racer == race->racers || racer->delay <= 0;
}

/* Marks a racer as started, under the lock. Returns true if the caller is to start the racer. */
static bool claim(Race *race, size_t index)
{
    if (index == race->count || race->lanes[index] != LANE_WAITING || race->winner >= 0 || race->group->canceled)
        return false;
    race->lanes[index] = LANE_STARTED;
    return true;
}

/* Takes note of a racer's result. Returns the racer that the caller is to start because of that result, or NULL. */
static cml_racer *settle(Race *race, const cml_racer *racer)
{
    const ptrdiff_t index = racer - race->racers;
    Host *host = this_host();
    lock(&host->locker, &race->group->lock, RANK_SOURCE);
    if (racer->result < 0) {
        race->lanes[index] = LANE_FAILED;
        if (race->first_error == CML_OK)
            race->first_error = racer->result;
        while (race->failed < race->count && race->lanes[race->failed] == LANE_FAILED)
            race->failed++;
    } else if (race->winner < 0) {
        race->winner = (int)index;
    }
    cml_racer *next = claim(race, race->failed) ? &race->racers[race->failed] : NULL;
    unlock(&host->locker, &race->group->lock, RANK_SOURCE);
    if (racer->result >= 0)
        cml_group_cancel(race->group);
    return next;
}

static int run_racer(void *arg);

/* Spawns the racer, which may be NULL. If the spawn fails, goes on with the racer whose turn comes next. */
static void start(Race *race, cml_racer *racer)
{
    while (racer) {
        const int status = cml_call_spawn(race->site, race->group, run_racer, &(Entry){race, racer}, sizeof(Entry));
        if (status == CML_OK)
            return;
        racer->result = status;
        racer = settle(race, racer);
    }
}

static void end_racer(void *arg)
{
    const Entry *entry = arg;
    if (this_thread()->wait.failed)
        entry->racer->result = CML_FAILED;
    start(entry->race, settle(entry->race, entry->racer));
}

static int run_racer(void *arg)
{
    cml_racer *racer = ((const Entry *)arg)->racer;
    CML_DEFER_(__COUNTER__, end_racer, arg);
    racer->result = racer->fn(racer->arg);
    return CML_OK;
}

/* Returns true once every racer has ended, or false as soon as the caller is interrupted. */
static bool start_and_await(Race *race)
{
    enum { OVER, DUE };
    cml_group *group = race->group;
    const cml_time began = race->delayed_count > 0 ? run_now() : 0;
    for (cml_racer *racer = race->racers; racer < race->racers + race->count; racer++)
        if (starts_at_once(race, racer))
            start(race, racer);
    for (size_t i = 0; i < race->delayed_count; i++) {
        cml_racer *racer = race->delayed[i];
        const cml_choice choice = cml_choose_first(cml_on_group(group), cml_at(time_after(began, racer->delay)));
        if (choice.index != DUE)
            return choice.index == OVER;
        Host *host = this_host();
        lock(&host->locker, &group->lock, RANK_SOURCE);
        const bool is_claimed = claim(race, (size_t)(racer - race->racers));
        unlock(&host->locker, &group->lock, RANK_SOURCE);
        start(race, is_claimed ? racer : NULL);
    }
    const int status = cml_take_without_polling(&group->object, NULL);
    return status == CML_OK || status == CML_FAILED; /* a racer is an error to the group only if it calls cml_fail */
}

static int compare_delays(const void *a, const void *b)
{
    const cml_racer *first = *(cml_racer *const *)a;
    const cml_racer *second = *(cml_racer *const *)b;
    if (first->delay != second->delay)
        return first->delay < second->delay ? -1 : 1;
    return (first > second) - (first < second);
}

static void line_up(Race *race)
{
    for (size_t i = 0; i < race->count; i++) {
        const bool is_delayed = !starts_at_once(race, &race->racers[i]);
        race->lanes[i] = is_delayed ? LANE_WAITING : LANE_STARTED;
        if (is_delayed)
            race->delayed[race->delayed_count++] = &race->racers[i];
    }
    if (race->delayed_count > 1)
        qsort(race->delayed, race->delayed_count, sizeof(cml_racer *), compare_delays);
}

/* The racers point into the caller's frames, so they must end first even if the caller fails. */
static void abort_unless_over(void *arg)
{
    const Race *race = arg;
    if (!race->is_over)
        (void)cml_group_abort(race->group, SHIELD_ABSOLUTE);
}

static void run_to_end(Race *race)
{
    CML_DEFER_(__COUNTER__, abort_unless_over, race);
    race->is_over = start_and_await(race);
}

static int run_race(Race *race)
{
    line_up(race);
    cml_call_group_init(race->group, "a race");
    run_to_end(race);
    if (race->winner >= 0)
        return race->winner;
    CML_TRY(cml_interruption(this_host()));
    return race->first_error;
}

static void free_room(void *room)
{
    memory_free(room);
}

int cml_race_raw(const char *site, cml_racer *racers, size_t count)
{
    if (!racers || count == 0 || count > INT_MAX)
        return -EINVAL;
    bool has_functions = true;
    for (size_t i = 0; i < count; i++) {
        racers[i].result = CML_CANCELED;
        has_functions &= racers[i].fn != NULL;
    }
    if (!has_functions)
        return -EINVAL;
    if (!this_host()->worker)
        return CML_NO_RUN;
    CML_TRY(sync_always());

    cml_racer *delayed[FEW_RACERS];
    uint8_t lanes[FEW_RACERS];
    cml_group group;
    Race race = {.site = site,
                 .racers = racers,
                 .count = count,
                 .delayed = delayed,
                 .group = &group,
                 .lanes = lanes,
                 .winner = -1};
    if (count <= FEW_RACERS)
        return run_race(&race);
    race.delayed = memory_new(0, count, sizeof(cml_racer *) + sizeof *lanes);
    if (!race.delayed)
        return -ENOMEM;
    race.lanes = (uint8_t *)(race.delayed + count);
    CML_DEFER_(__COUNTER__, free_room, race.delayed);
    return run_race(&race);
}
