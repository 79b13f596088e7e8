/* A base event of the user's own keeps the promises of the built-in ones. */
#include <signal.h>

#include "support/channels.h"
#include "support/process.h"

/* A request takes so many units, or adds them if it is negative. */
typedef struct {
    CML_OBJECT_HEADER;
    int64_t units, capacity;
    int grants;
    atomic_bool is_busy;
} Tank;

static atomic_long questions;

static bool fits(const void *object, int64_t request)
{
    const Tank *tank = object;
    questions++;
    return tank->units - request >= 0 && tank->units - request <= tank->capacity;
}

/* Stores the number of the grant. */
static int move_units(void *object, int64_t request, void *number)
{
    Tank *tank = object;
    EXPECT(!atomic_exchange(&tank->is_busy, true) && fits(tank, request));
    tank->units -= request;
    if (number)
        *(int *)number = tank->grants;
    tank->grants++;
    tank->is_busy = false;
    return CML_OK;
}

static Tank *tank_new(int64_t capacity)
{
    Tank *tank = cml_object_new(Tank, &(cml_object_type){.is_ready = fits, .commit = move_units});
    tank->capacity = capacity;
    return tank;
}

static int add_units(void *tank, void *units)
{
    return (int)(((Tank *)tank)->units += *(int *)units);
}

/* Returns the units before any waiter is served. */
static int add(Tank *tank, int units)
{
    return cml_object_update(tank, add_units, &units);
}

static cml_event on_take(Tank *tank, int64_t units)
{
    return cml_on_object(tank, units, NULL);
}

ANYWHERE_TEST(e1_only_the_winner_is_committed_and_the_draw_is_uniform)
{
    Tank *tanks[] = {tank_new(9000), tank_new(9000)};
    int wins[3] = {0};
    add(tanks[0], 9000);
    add(tanks[1], 9000);
    for (int i = 0; i < 9000; i++)
        wins[cml_choose(on_take(tanks[0], 1), cml_always(), on_take(tanks[1], 1)).index]++;
    expect_uniform(wins, 3);
    EXPECT_EQ(add(tanks[0], 0), 9000 - wins[0]);
    EXPECT_EQ(add(tanks[1], 0), 9000 - wins[2]);
    EXPECT_CHOICE(cml_choose_first(on_take(tanks[0], 9001), on_take(tanks[1], 1), cml_always()), 1, CML_OK);
    cml_release(tanks[0]);
    cml_release(tanks[1]);
}

ANYWHERE_TEST(e1_a_change_that_suits_several_offers_of_a_choice_commits_one)
{
    Tank *tank = tank_new(9);
    Choosing choosing = CHOOSING(on_take(tank, 1), on_take(tank, 1), on_take(tank, 2));
    Peer chooser;
    peer_start_blocked(&chooser, make_choice, &choosing);
    add(tank, 9);
    EXPECT_OK(peer_join(&chooser));
    EXPECT_EQ(add(tank, 0), choosing.outcome.index == 2 ? 7 : 8);
    cml_release(tank);
}

ANYWHERE_TEST(e2_a_choice_does_not_enable_itself)
{
    Tank *tank = tank_new(3);
    add(tank, 2);
    EXPECT_CHOICE(cml_choose(on_take(tank, 3), on_take(tank, -2), cml_after(CML_MS(2))), 2, CML_OK);
    EXPECT_CHOICE(cml_try_choose(on_take(tank, 3), on_take(tank, -2)), -1, CML_AGAIN);
    EXPECT_EQ(add(tank, 0), 2);
    cml_release(tank);
}

ANYWHERE_TEST(a_grant_serves_the_requests_that_it_makes_ready)
{
    Tank *tank = tank_new(4);
    add(tank, 2);
    cml_event events[] = {on_take(tank, 4), on_take(tank, -4), on_take(tank, 4)};
    Peer peers[3];
    for (int i = 0; i < 3; i++)
        peer_start_blocked(&peers[i], sync_event, &events[i]);
    EXPECT_OK(cml_sync(on_take(tank, -2)));
    for (int i = 0; i < 3; i++)
        EXPECT_OK(peer_join(&peers[i]));
    EXPECT_EQ(add(tank, 0), 0);
    cml_release(tank);
}

ONE_WORKER_TEST(c3_a_crowd_is_served_in_order_at_a_constant_cost_each)
{
    enum { CROWD = 500 };
    static int numbers[CROWD];
    static cml_event events[CROWD];
    Tank *tank = cml_own(tank_new(1));
    for (int i = 0; i < CROWD; i++) {
        events[i] = cml_on_object(tank, 1, &numbers[i]);
        EXPECT_OK(cml_spawn(sync_event, &events[i]));
        let_others_run();
    }
    questions = 0;
    for (int i = 0; i < CROWD; i++)
        add(tank, 1);
    EXPECT(questions <= 5L * CROWD);
    for (int i = 0; i < CROWD; i++)
        EXPECT_EQ(numbers[i], i);
}

ANYWHERE_TEST(a_close_ends_the_waits_but_not_what_is_ready)
{
    Tank *tank = tank_new(9);
    add(tank, 1);
    cml_event events[] = {on_take(tank, 2), on_take(tank, 3)};
    Peer peers[2];
    for (int i = 0; i < 2; i++)
        peer_start_blocked(&peers[i], sync_event, &events[i]);
    EXPECT_OK(cml_close(tank));
    for (int i = 0; i < 2; i++)
        EXPECT_EQ(peer_join(&peers[i]), CML_CLOSED);
    EXPECT_OK(cml_sync(on_take(tank, 1)));
    EXPECT_EQ(cml_sync(on_take(tank, 1)), CML_CLOSED);
    cml_release(tank);
}

GREEN_TEST(k1_an_interrupted_wait_has_no_effect)
{
    Tank *tank = cml_own(tank_new(9));
    cml_event event = on_take(tank, 1);
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, sync_event, &event));
    settle();
    cml_group_cancel(group);
    EXPECT_OK(cml_group_wait(group));
    EXPECT_EQ(cml_within(CML_MS(1), sync_event, &event), CML_TIMEOUT);
    add(tank, 1);
    EXPECT_EQ(call_interrupted(CML_CANCELED, sync_event, &event), CML_CANCELED);
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, sync_event, &event), CML_TIMEOUT);
    EXPECT_EQ(add(tank, 0), 1);
}

typedef struct {
    Tank *tanks[2];
    IntChan chan;
    atomic_int next_side;
    atomic_long taken[2], sent, received;
} Crossing;

/* Neighbouring callers list the tanks in opposite orders, and meet on the channel too. */
static int cross(void *arg)
{
    Crossing *crossing = arg;
    const int side = crossing->next_side++ % 2;
    for (int round = 0, value = 0; round < 1500; round++) {
        const int64_t units = 1 + round % 3;
        cml_event take = on_take(crossing->tanks[side], units);
        const cml_event events[] = {
            round % 5 == 0 ? cml_branch(sync_event, &take) : take,
            on_take(crossing->tanks[!side], -units),
            cml_on_send(crossing->chan, &round),
            cml_on_recv(crossing->chan, &value),
            cml_after(CML_US(50)),
        };
        const cml_choice choice = round % 7 == 0   ? cml_try_choose_n(events, 5)
                                  : round % 4 == 0 ? cml_choose_first_n(events, 5)
                                                   : cml_choose_n(events, 5);
        EXPECT_EQ(choice.result, choice.index < 0 ? CML_AGAIN : CML_OK);
        crossing->taken[side] += choice.index == 0 ? units : 0;
        crossing->taken[!side] -= choice.index == 1 ? units : 0;
        crossing->sent += choice.index == 2;
        crossing->received += choice.index == 3;
    }
    return CML_OK;
}

/* Undoes what the two sides do, so that each tank keeps changing between full and empty. */
static int stir(void *arg)
{
    Crossing *crossing = arg;
    for (int round = 0; round < 3000; round++) {
        const int64_t units = round % 4 < 2 ? 1 : -1;
        const ssize_t result = cml_sync_for(on_take(crossing->tanks[round % 2], units), CML_US(20));
        EXPECT(result == CML_OK || result == CML_TIMEOUT);
        crossing->taken[round % 2] += result == CML_OK ? units : 0;
    }
    return CML_OK;
}

ANYWHERE_TEST(c2_crossing_choices_lose_and_double_nothing)
{
    Crossing crossing = {.tanks = {tank_new(3), tank_new(3)}, .chan = cml_chan_new(int, 0)};
    Peer peers[5];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start(&peers[i], i == 0 ? stir : cross, &crossing);
    for (int i = 0; i < COUNT_OF(peers); i++)
        EXPECT_OK(peer_join(&peers[i]));
    EXPECT_EQ(crossing.sent, crossing.received);
    for (int i = 0; i < 2; i++) {
        EXPECT_EQ(add(crossing.tanks[i], 0), -crossing.taken[i]);
        cml_release(crossing.tanks[i]);
    }
    cml_release(crossing.chan);
}

static int put_many(void *tank)
{
    for (int i = 0; i < 3000; i++)
        EXPECT_OK(cml_sync(on_take(tank, -1)));
    return CML_OK;
}

ANYWHERE_TEST(no_wake_up_is_lost)
{
    Tank *tank = tank_new(1);
    Peer peers[2];
    for (int i = 0; i < 2; i++)
        peer_start(&peers[i], put_many, tank);
    for (int i = 0; i < 6000; i++)
        EXPECT_OK(cml_choose(on_take(tank, 2), on_take(tank, 1)).result);
    for (int i = 0; i < 2; i++)
        EXPECT_OK(peer_join(&peers[i]));
    cml_release(tank);
}

typedef cml_chan(Tank *) TankChan;

/* Has no reference of its own. Its offer to add 2 stays queued beside the offer that wins. */
static int fill_borrowed_tanks(void *tanks)
{
    Tank *tank = NULL;
    for (int round = 0; cml_recv((TankChan)tanks, &tank) == CML_OK; round++) {
        if (round % 3 == 0)
            add(tank, 2);
        else if (round % 3 == 1)
            EXPECT_OK(cml_close(tank));
        else
            EXPECT_OK(cml_choose(on_take(tank, -3), on_take(tank, -2)).result);
    }
    return CML_OK;
}

ANYWHERE_TEST(c7_whoever_sees_the_effect_may_release)
{
    TankChan tanks = cml_chan_new(Tank *, 0);
    Peer filler;
    peer_start(&filler, fill_borrowed_tanks, tanks);
    for (int round = 0; round < 1500; round++) {
        Tank *tank = tank_new(2);
        add(tank, 1);
        EXPECT_OK(cml_send(tanks, tank));
        if (round % 3 == 2)
            EXPECT_OK(cml_sync(on_take(tank, 1)));
        EXPECT_EQ(cml_sync(on_take(tank, 2)), round % 3 == 1 ? CML_CLOSED : CML_OK);
        cml_release(tank);
    }
    cml_close(tanks);
    EXPECT_OK(peer_join(&filler));
    cml_release(tanks);
}

static int wait_on_empty_tanks(void *unused)
{
    (void)unused;
    return (int)cml_choose(on_take(cml_own(tank_new(1)), 1), on_take(cml_own(cml_named(tank_new(1), "the well")), 1))
        .result;
}

TEST(r3_a_deadlock_names_the_object)
{
    const cml_options options = {.workers = test_workers(), .isolated = true};
    EXPECT_EQ(cml_run(wait_on_empty_tanks, NULL, &options), CML_DEADLOCK);
    const char *report = cml_run_error();
    EXPECT_CONTAINS(report, "waits on the Tank made at " __FILE__);
    EXPECT_CONTAINS(report, ", or on the well");
}

static int sleep_briefly(void *unused)
{
    (void)unused;
    return cml_sleep(CML_MS(1));
}

/* Makes enough calls to use up several turns. */
static int try_everything(void *tank, void *has_run)
{
    IntChan chan = cml_chan_new(int, CML_UNBOUNDED);
    for (int i = 0; i < 2000; i++)
        EXPECT_OK(cml_try_send(chan, i));
    EXPECT_EQ(cml_recv(chan, NULL), CML_CANCELED);
    EXPECT_EQ(cml_yield(), CML_CANCELED);
    EXPECT_EQ(cml_shielded(sleep_briefly, NULL), CML_CANCELED);
    EXPECT_EQ(cml_blocking(sleep_briefly, NULL), CML_CANCELED);
    EXPECT_EQ(add(tank, 1), -EDEADLK);
    EXPECT_EQ(cml_try_choose(on_take(tank, 1)).result, -EDEADLK);
    EXPECT_EQ(cml_close((Tank *)tank), -EDEADLK);
    cml_release(chan);
    cml_release(tank_new(1));
    return *(atomic_bool *)has_run;
}

static int update_in_guard(void *tank)
{
    static atomic_bool has_run;
    EXPECT_OK(cml_spawn(set_flag, &has_run));
    EXPECT_EQ(cml_object_update((Tank *)tank, try_everything, &has_run), false);
    return sleep_briefly(NULL);
}

ONE_WORKER_TEST(a_confined_function_keeps_its_worker_and_leaves_no_trace)
{
    Tank *tank = cml_own(tank_new(1));
    EXPECT_CHOICE(cml_choose(cml_branch(update_in_guard, tank), on_take(tank, 1)), 0, CML_OK);
    EXPECT_OK(cml_close(tank));
}

static int fail_update(void *tank, void *unused)
{
    (void)tank;
    (void)unused;
    cml_fail("broken");
}

static void fail_under_the_lock(void)
{
    (void)cml_object_update((Tank *)cml_own(tank_new(1)), fail_update, NULL);
}

static void run_and_fail_under_the_lock(void)
{
    harness_run_green(fail_under_the_lock);
}

SINGLE_TEST(a_failure_in_a_confined_function_ends_the_process)
{
    EXPECT_CONTAINS(stderr_of_crash(run_and_fail_under_the_lock, SIGABRT), "inside a confined function");
}
