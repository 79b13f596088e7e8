/* Generated programs: a few actors, on every kind of thread, take random steps on a few channels.
 *
 * The test's own thread supervises. Where the ledger shows that no actor can go on, it helps one. Where the ledger
 * shows that one can, it does not: so a lost wake-up is a hang, which it reports.
 *
 * CML_TEST_SEED is the first seed, and CML_TEST_PROGRAMS the count. A seed fixes the program, but not its schedule. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/perturb.h"
#include "step.h"
#include "support/process.h"

enum { USUAL_PROGRAMS = 300, MOST_ACTORS = 6, MOST_STEPS = 100, WANTS_NO_MORE = 0 };

#define LONGEST_STALL CML_SECONDS(20)

typedef enum { GREEN, PINNED, NESTED_RUN, BLOCKING_CALL, OUTSIDE, OWN_RUN, RUNTIME } Home;

typedef struct {
    Home home;
    Random random;
    Temper temper;
    uint32_t steps;
    pthread_t os_thread;
    cml_group *_Atomic group; /* with this actor alone, if it lives in the shared run */
    atomic_bool may_be_canceled, is_canceled;
    _Atomic unsigned wants;
    bool has_failed;
    Step step;
} Actor;

static Actor actors[MOST_ACTORS];
static uint32_t actor_count;
static bool main_leaves_early;

static void cancel(Actor *actor)
{
    cml_group *group = load_acquire(&actor->group);
    if (!group)
        return;
    actor->may_be_canceled = true;
    cml_group_cancel(group);
    actor->is_canceled = actor->home <= PINNED; /* the others hear of it later, or never */
}

static int any_channel(Random *random)
{
    return (int)random_below(random, (uint32_t)world.channel_count);
}

static void meddle(Random *random)
{
    const uint32_t roll = random_below(random, 400);
    if (roll == 0)
        world_close(any_channel(random));
    else if (roll == 1)
        world_put(1 + (int)random_below(random, 1000));
    else if (roll < 4)
        cancel(&actors[random_below(random, actor_count)]);
    else if (roll < 16)
        (void)!cml_yield();
}

static void take_step(Actor *actor, Random shape)
{
    Step *step = &actor->step;
    step_generate(step, shape, actor->temper);
    const Manner manner = step->nodes[0].manner;
    const bool is_doomed = actor->is_canceled && !step->is_shielded && manner != BY_TRY_CALL && manner != BY_TRY_CHOOSE;
    store_relaxed(&actor->wants, step->wants);
    const int result = step_perform(step);
    store_relaxed(&actor->wants, WANTS_NOTHING);
    actor->has_failed |= step->has_failed;
    REQUIRE(!is_doomed || result == CML_CANCELED, "K1: a canceled thread's wait gave '%s'", cml_strerror(result));
    const bool was_asked = actor->may_be_canceled || main_leaves_early || actor->has_failed;
    REQUIRE(result != CML_CANCELED || (was_asked && !step->is_shielded), "K1, K2: a wait was canceled for no reason");
    step_settle(step);
}

/* An actor often repeats its last step, which makes the streaks that lead to biases. */
static int act(void *arg)
{
    Actor *actor = arg;
    Random shape = actor->random;
    for (uint32_t i = 0; i < actor->steps; i++) {
        if (one_in(&actor->random, actor->temper.is_plain ? 8 : 2))
            shape = random_from(actor->random.state);
        take_step(actor, shape);
        meddle(&actor->random);
    }
    return CML_OK;
}

static bool has_failed(const Actor *actor)
{
    return actor->has_failed || actor->step.has_failed;
}

static void ignore_failure(const char *line, void *unused)
{
    (void)unused;
    EXPECT_CONTAINS(line, "as generated");
}

static int run_with(unsigned workers, cml_fn *fn, void *arg)
{
    const cml_options options = {.workers = workers, .seed = (uint64_t)world.seed, .on_failure = ignore_failure};
    return cml_run(fn, arg, &options);
}

static void act_in_a_run(Actor *actor)
{
    const int status = run_with(1 + (unsigned)world.seed % 2, act, actor);
    REQUIRE(has_failed(actor) ? status == CML_FAILED : status == CML_OK || status == CML_CANCELED,
            "R3, R4: an actor's run gave '%s'", cml_strerror(status));
}

static void retire(void *arg)
{
    Actor *actor = arg;
    store_relaxed(&actor->wants, WANTS_NO_MORE);
}

static int live_at_home(void *arg)
{
    Actor *actor = arg;
    EXPECT_OK(cml_at_shutdown(retire, actor));
    if (actor->home == NESTED_RUN) {
        act_in_a_run(actor);
        return CML_OK;
    }
    return actor->home == BLOCKING_CALL ? cml_blocking(act, actor) : act(actor);
}

static int live_in_shared_run(void *actor)
{
    return cml_contained(live_at_home, actor);
}

static void act_in_a_runtime(Actor *actor)
{
    const cml_options options = {.workers = 1 + (unsigned)world.seed % 2, .on_failure = ignore_failure};
    cml_spawn_options spawn = {.pinned = world.seed % 3 == 0};
    cml_thread *thread = NULL;
    EXPECT_OK(cml_runtime_start(&spawn.runtime, &options));
    EXPECT_OK(cml_thread_start(&thread, &spawn, act, actor));
    EXPECT_OK(cml_join(thread, NULL));
    cml_release(thread);
    const int status = cml_runtime_stop(spawn.runtime);
    REQUIRE(status == (has_failed(actor) ? CML_FAILED : CML_OK), "R8: a stop gave '%s'", cml_strerror(status));
}

static void *live_outside(void *arg)
{
    Actor *actor = arg;
    if (actor->home == OWN_RUN)
        act_in_a_run(actor);
    else if (actor->home == RUNTIME)
        act_in_a_runtime(actor);
    else
        act(actor);
    retire(actor);
    return NULL;
}

static int shared_main(void *unused)
{
    (void)unused;
    for (Actor *actor = actors; actor < actors + actor_count; actor++) {
        if (actor->home >= OUTSIDE)
            continue;
        const cml_spawn_options options = {.group = cml_group_new(CML_TOGETHER), .pinned = actor->home == PINNED};
        EXPECT(options.group != NULL);
        store_release(&actor->group, options.group);
        EXPECT_OK(cml_spawn_with(&options, live_in_shared_run, actor));
    }
    if (main_leaves_early)
        return cml_sleep(CML_US(world.seed % 500));
    for (const Actor *actor = actors; actor < actors + actor_count; actor++) {
        if (!actor->group)
            continue;
        const int status = cml_group_wait(actor->group);
        REQUIRE(status == (has_failed(actor) && actor->home != NESTED_RUN ? CML_FAILED : CML_OK),
                "G1: a group gave '%s'", cml_strerror(status));
    }
    return CML_OK;
}

static void *host_shared_run(void *has_ended)
{
    const int status = run_with(test_workers(), shared_main, NULL);
    int expected = CML_OK;
    for (const Actor *actor = actors; actor < actors + actor_count; actor++)
        if (actor->home <= PINNED && has_failed(actor))
            expected = CML_FAILED;
    REQUIRE(status == expected, "R3, R4: the run gave '%s'", cml_strerror(status));
    set_flag(has_ended);
    return NULL;
}

/* The wants that the rules say are met, for an actor beside others with those wants. */
static unsigned wants_met(const Actor *actor, unsigned others)
{
    unsigned met = WANTS_NOTHING | (load_relaxed(&world.ivar_value) != 0 ? WANTS_IVAR : 0U) |
                   (load_relaxed(&actor->is_canceled) ? WANTS_CANCEL : 0U);
    for (int i = 0; i < world.channel_count; i++) {
        const Conduit *conduit = &world.channels[i];
        const bool is_closed = load_relaxed(&conduit->closed_at) != 0;
        const int level = load_relaxed(&conduit->level);
        if (is_closed || level > 0 || others & wants_channel(i, true))
            met |= wants_channel(i, false);
        if (is_closed || (size_t)level < conduit->capacity || others & wants_channel(i, false))
            met |= wants_channel(i, true);
    }
    return met;
}

/* An actor that could go on, or NULL. The view may be out of date, which only brings help sooner or later. */
static const Actor *find_able(const unsigned wants[MOST_ACTORS])
{
    for (uint32_t i = 0; i < actor_count; i++) {
        unsigned others = 0;
        for (uint32_t j = 0; j < actor_count; j++)
            others |= j == i ? 0 : wants[j];
        if (wants[i] & wants_met(&actors[i], others))
            return &actors[i];
    }
    return NULL;
}

static void help(Random *random, Actor *actor, unsigned wants)
{
    const int channel = any_channel(random);
    const bool waits_to_send = wants & wants_channel(channel, true);
    if (one_in(random, 60)) {
        cancel(actor);
    } else if (wants & WANTS_IVAR && one_in(random, 8)) {
        world_put(1);
    } else if (one_in(random, 60)) {
        world_close(channel);
    } else if (waits_to_send || wants & wants_channel(channel, false)) {
        static Step step;
        for (uint32_t burst = 1 + random_below(random, 8); burst > 0; burst--) {
            step_generate_try(&step, channel, !waits_to_send);
            step_perform(&step);
        }
    }
}

/* E9: a notifier that comes and goes changes nothing that the ledger could see. */
static void replace_notifier(Random *random, cml_notifier **notifier)
{
    static Value value;
    void *channel = world.channels[any_channel(random)].handle;
    const cml_event event = cml_event_(one_in(random, 2) ? CML_GIVE_ : CML_TAKE_, channel, &value, 0);
    cml_release(*notifier);
    EXPECT_OK(cml_notifier_new(notifier, &event, 1));
}

static void supervise(Random *random, const atomic_bool *run_has_ended)
{
    cml_time progress_at = cml_now();
    cml_notifier *notifier = NULL;
    for (Moment last = 0;;) {
        if (world.seed % 4 == 0)
            replace_notifier(random, &notifier);
        unsigned wants[MOST_ACTORS] = {0};
        unsigned all_wants = 0;
        for (uint32_t i = 0; i < actor_count; i++)
            all_wants |= wants[i] = load_relaxed(&actors[i].wants);
        if (all_wants == WANTS_NO_MORE && *run_has_ended)
            break;
        const Actor *able = find_able(wants);
        if (!able && all_wants != WANTS_NO_MORE) {
            const uint32_t lucky = random_below(random, actor_count);
            help(random, &actors[lucky], wants[lucky]);
            continue;
        }
        const Moment now = ledger_now();
        if (now != last + 1)
            progress_at = cml_now();
        last = now;
        REQUIRE(cml_now() - progress_at < LONGEST_STALL, "a hang: actor %d could go on, and wants %#x",
                able ? (int)(able - actors) : -1, able ? wants[able - actors] : 0);
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    }
    cml_release(notifier);
}

static void cast_actors(Random *random)
{
    static const Home homes[] = {GREEN,         GREEN,   GREEN,   GREEN,   PINNED, NESTED_RUN,
                                 BLOCKING_CALL, OUTSIDE, OUTSIDE, OWN_RUN, RUNTIME};
    actor_count = 2 + random_below(random, MOST_ACTORS - 1);
    main_leaves_early = one_in(random, 8);
    const bool is_plain = one_in(random, 2);
    for (uint32_t i = 0; i < actor_count; i++) {
        const Home home = homes[random_below(random, sizeof homes / sizeof *homes)];
        const bool is_green = home != OUTSIDE && home != BLOCKING_CALL;
        const bool may_fail = is_green && one_in(random, 3);
        actors[i] = (Actor){
            .home = home,
            .random = random_from(random->state),
            .temper = {one_in(random, 3) ? 4 : i % 2 * 8, is_plain, may_fail, is_green},
            .wants = WANTS_NOTHING,
        };
        actors[i].steps = 1 + random_below(random, MOST_STEPS);
    }
}

static void check_program(int seed)
{
    _mark_point("seed", seed); /* where Check says that a crash came */
    perturb_seed((uint64_t)seed);
    Random random = random_from((uint64_t)seed);
    ledger_open(seed, &random);
    cast_actors(&random);

    atomic_bool run_has_ended = false;
    pthread_t host;
    EXPECT_EQ(pthread_create(&host, NULL, host_shared_run, &run_has_ended), 0);
    for (Actor *actor = actors; actor < actors + actor_count; actor++)
        if (actor->home >= OUTSIDE)
            EXPECT_EQ(pthread_create(&actor->os_thread, NULL, live_outside, actor), 0);
    supervise(&random, &run_has_ended);
    EXPECT_EQ(pthread_join(host, NULL), 0);
    for (Actor *actor = actors; actor < actors + actor_count; actor++)
        if (actor->home >= OUTSIDE)
            EXPECT_EQ(pthread_join(actor->os_thread, NULL), 0);

    for (Actor *actor = actors; actor < actors + actor_count; actor++) {
        step_settle(&actor->step);
        cml_release(load_relaxed(&actor->group));
    }
    ledger_audit();
}

static void check_programs(void)
{
    const int first = (int)setting("CML_TEST_SEED", 1);
    const int count = (int)setting("CML_TEST_PROGRAMS", USUAL_PROGRAMS);
    const int64_t heap = process_heap_bytes();
    for (int seed = first; seed < first + count; seed++)
        check_program(seed);
    /* Leak checkers see single blocks. This sees growth, above what libc and the hazard pointers hold back. */
    EXPECT(process_heap_bytes() - heap < MIB(1));
}

TEST(generated_programs_keep_the_rules)
{
    check_programs();
}

TEST(generated_programs_keep_the_rules_on_an_older_kernel)
{
    pretend_older_kernel();
    check_programs();
}
