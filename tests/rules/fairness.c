/* R6 on one worker: no loop of calls or hand-offs starves a ready thread or a timer. */
#include <pthread.h>

#include "support/channels.h"
#include "support/process.h"

enum { CALLS_PER_TURN = 256, HAND_OFFS_PER_TURN = 64 };

static cml_chan(int) empty, closed, roomy, ping, pong;
static cml_ivar(int) written;

static void make_objects(void)
{
    empty = cml_own(int_chan(0));
    closed = cml_own(int_chan(0));
    roomy = cml_own(int_chan(CML_UNBOUNDED));
    ping = cml_own(int_chan(0));
    pong = cml_own(int_chan(0));
    written = cml_own(cml_ivar_new(int));
    EXPECT_OK(cml_close(closed));
    cml_ivar_put(written, 1);
}

/* The spawn is a call too, so the witness is due by the last of these. */
#define EXPECT_GOES_BEHIND(call, status)                                     \
    do {                                                                     \
        atomic_bool witness_ran = false;                                     \
        EXPECT_OK(cml_spawn(set_flag, &witness_ran));                        \
        for (int calls = 0; calls < CALLS_PER_TURN && !witness_ran; calls++) \
            EXPECT_EQ(call, status);                                         \
        EXPECT(witness_ran);                                                 \
    } while (0)

ONE_WORKER_TEST(r6_channel_waits_that_never_block_go_behind)
{
    make_objects();
    cml_chan(int) bounded = cml_own(cml_chan_new(int, 4 * CALLS_PER_TURN));
    EXPECT_GOES_BEHIND(cml_send(roomy, 1), CML_OK);
    EXPECT_GOES_BEHIND(cml_send(bounded, 1), CML_OK);
    for (int i = 0; i < 2 * CALLS_PER_TURN; i++) {
        EXPECT_OK(cml_send(roomy, 1));
        EXPECT_OK(cml_send(bounded, 1));
    }
    EXPECT_GOES_BEHIND(cml_recv(roomy, NULL), CML_OK);
    EXPECT_GOES_BEHIND(cml_recv(bounded, NULL), CML_OK);
    EXPECT_GOES_BEHIND(cml_recv(closed, NULL), CML_CLOSED);
    EXPECT_GOES_BEHIND(cml_send(closed, 1), CML_CLOSED);
}

ONE_WORKER_TEST(r6_other_waits_that_never_block_go_behind)
{
    make_objects();
    EXPECT_GOES_BEHIND(cml_ivar_read(written, NULL), CML_OK);
    EXPECT_GOES_BEHIND(cml_sleep(0), CML_OK);
    EXPECT_GOES_BEHIND(cml_sync(cml_always()), CML_OK);
    EXPECT_GOES_BEHIND(cml_sync_for(cml_never(), 0), CML_TIMEOUT);
    EXPECT_GOES_BEHIND(cml_choose(cml_on_recv(empty, NULL), cml_always()).index, 1);
    EXPECT_GOES_BEHIND(cml_sync(cml_branch(set_flag, NULL)), CML_OK);
}

ONE_WORKER_TEST(r6_tries_go_behind)
{
    make_objects();
    EXPECT_GOES_BEHIND(cml_try_recv(empty, NULL), CML_AGAIN);
    EXPECT_GOES_BEHIND(cml_try_send(empty, 1), CML_AGAIN);
    EXPECT_GOES_BEHIND(cml_try_send(roomy, 1), CML_OK);
    EXPECT_GOES_BEHIND(cml_try_choose(cml_never()).result, CML_AGAIN);
}

static int put_fresh_ivar(void)
{
    cml_ivar(int) ivar = cml_ivar_new(int);
    cml_ivar_put(ivar, 1);
    cml_release(ivar);
    return CML_OK;
}

ONE_WORKER_TEST(r6_spawns_and_ivar_puts_go_behind)
{
    make_objects();
    EXPECT_GOES_BEHIND(cml_spawn(set_flag, NULL), CML_OK);
    EXPECT_GOES_BEHIND(put_fresh_ivar(), CML_OK);
    EXPECT_GOES_BEHIND(cml_ivar_try_put(written, 2), CML_ALREADY);
}

static int expect_refused_waits_go_behind(void *reason)
{
    EXPECT_GOES_BEHIND(cml_recv(empty, NULL), *(const int *)reason);
    return CML_OK;
}

ONE_WORKER_TEST(r6_interrupted_waits_go_behind)
{
    make_objects();
    EXPECT_OK(call_interrupted(CML_CANCELED, expect_refused_waits_go_behind, &(int){CML_CANCELED}));
    EXPECT_OK(call_interrupted(CML_TIMEOUT, expect_refused_waits_go_behind, &(int){CML_TIMEOUT}));
}

static int try_in_guard(void *unused)
{
    (void)unused;
    EXPECT_GOES_BEHIND(cml_try_recv(empty, NULL), CML_AGAIN);
    return CML_OK;
}

ONE_WORKER_TEST(r6_guard_goes_behind)
{
    make_objects();
    EXPECT_EQ(cml_choose(cml_branch(try_in_guard, NULL), cml_always()).index, 0);
}

static int receive_and_flag(void *flag)
{
    EXPECT_OK(cml_recv(empty, NULL));
    return set_flag(flag);
}

ONE_WORKER_TEST(r6_yield_goes_behind_all_that_are_ready)
{
    make_objects();
    atomic_bool ran[100] = {false};
    EXPECT_OK(cml_spawn(receive_and_flag, &ran[0]));
    EXPECT_OK(cml_yield());
    for (int i = 1; i < COUNT_OF(ran); i++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = i % 10 == 0}, set_flag, &ran[i]));
    EXPECT_OK(cml_try_send(empty, 1));
    EXPECT_OK(cml_yield());
    for (int i = 0; i < COUNT_OF(ran); i++)
        EXPECT(ran[i]);
}

ONE_WORKER_TEST(r6_pure_work_is_not_preempted)
{
    static atomic_bool ran;
    EXPECT_OK(cml_spawn(set_flag, &ran));
    spin_for(CML_MS(50));
    EXPECT(!ran);
}

static atomic_int round_trips;

static int echo(void *unused)
{
    (void)unused;
    for (;;) {
        CML_TRY(cml_recv(ping, NULL));
        CML_TRY(cml_send(pong, 1));
    }
}

static int play_ping_pong(void *unused)
{
    EXPECT_OK(cml_spawn(echo, unused));
    for (;; round_trips++) {
        CML_TRY(cml_send(ping, 1));
        CML_TRY(cml_recv(pong, NULL));
    }
}

ONE_WORKER_TEST(r6_chain_of_hand_offs_goes_behind)
{
    make_objects();
    EXPECT_OK(cml_spawn(play_ping_pong, NULL));
    while (round_trips < 10000) {
        const int before = round_trips;
        EXPECT_OK(cml_yield());
        /* A round trip is two hand-offs, and the pair's first turns come from the queue. */
        EXPECT(round_trips - before <= HAND_OFFS_PER_TURN / 2 + 2);
    }
}

static void *put_from_outside(void *ivar)
{
    let_others_run();
    cml_ivar_put((cml_ivar(int))ivar, 1);
    return NULL;
}

/* The hog goes on until the run ends, so whatever it starves never returns. */
static void expect_progress_beside(cml_fn *hog)
{
    make_objects();
    EXPECT_OK(cml_spawn(hog, NULL));
    for (int i = 0; i < 10; i++) {
        EXPECT_OK(cml_yield());
        EXPECT_OK(cml_sleep(CML_US(500)));
    }
    EXPECT_EQ(cml_sync_for(cml_never(), CML_MS(1)), CML_TIMEOUT);
    EXPECT_OK(cml_blocking(set_flag, NULL));

    static atomic_bool pinned_ran;
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, set_flag, &pinned_ran));
    sleep_until(&pinned_ran);

    cml_ivar(int) news = cml_own(cml_ivar_new(int));
    pthread_t outsider;
    EXPECT_EQ(pthread_create(&outsider, NULL, put_from_outside, news), 0);
    EXPECT_OK(cml_ivar_read(news, NULL));
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
}

ONE_WORKER_TEST(r6_endless_ping_pong_starves_nobody)
{
    expect_progress_beside(play_ping_pong);
}

static int spawn_successor(void *unused)
{
    CML_TRY(cml_sync(cml_always()));
    return cml_spawn(spawn_successor, unused);
}

ONE_WORKER_TEST(r6_endless_spawn_chain_starves_nobody)
{
    expect_progress_beside(spawn_successor);
}

static int loop_on_closed_channel(void *unused)
{
    (void)unused;
    while (cml_recv(closed, NULL) == CML_CLOSED)
        continue;
    return CML_OK;
}

ONE_WORKER_TEST(r6_endless_loop_on_a_closed_channel_starves_nobody)
{
    expect_progress_beside(loop_on_closed_channel);
}

ONE_WORKER_TEST(r6_endless_yields_starve_nobody)
{
    expect_progress_beside(yield_for_ever);
}

ONE_WORKER_TEST(r6_endless_pinned_yields_starve_nobody)
{
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, yield_for_ever, NULL));
    expect_progress_beside(set_flag);
}
