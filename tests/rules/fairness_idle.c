/* R6 with workers to spare: they take over what a busy one holds up, and otherwise cost nothing. */
#include <pthread.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

enum { ROUNDS = 10 };

/* Each round starts with the other workers asleep. A thread that stays held up hangs the test. */
static int repeat_scene(void *scene)
{
    for (int round = 0; round < ROUNDS; round++) {
        atomic_bool done = false;
        let_others_run();
        EXPECT_OK(cml_with_group(CML_TOGETHER, *(int (**)(cml_group *, void *))scene, &done));
    }
    return CML_OK;
}

static void play_with_spare_workers(int (*scene)(cml_group *group, void *done))
{
    EXPECT_OK(cml_run(repeat_scene, &scene, &(cml_options){.workers = 2}));
    EXPECT_OK(cml_run(repeat_scene, &scene, &(cml_options){.workers = 8}));
}

typedef struct {
    cml_chan(int) channel;
    void *done;
} Receiver;

static int receive_and_flag(void *arg)
{
    const Receiver *receiver = arg;
    EXPECT_OK(cml_recv(receiver->channel, NULL));
    return set_flag(receiver->done);
}

static cml_chan(int) park_receiver(cml_group *group, void *done)
{
    const Receiver receiver = {cml_own(cml_chan_new(int, 0)), done};
    EXPECT_OK(cml_group_spawn_copy(group, receive_and_flag, &receiver));
    let_others_run();
    return receiver.channel;
}

static cml_time shortest_delay = CML_FOREVER;

static int wake_then_spin(cml_group *group, void *done)
{
    cml_chan(int) channel = park_receiver(group, done);
    while (cml_try_send(channel, 1) != CML_OK)
        let_others_run();
    const cml_time start = cml_now();
    spin_until(done);
    const cml_time delay = cml_now() - start;
    if (delay < shortest_delay)
        shortest_delay = delay;
    return CML_OK;
}

SINGLE_TEST(r6_handed_off_thread_is_not_stuck_behind_its_busy_waker)
{
    play_with_spare_workers(wake_then_spin);
    /* Load stretches some rounds, but only a slow watch stretches them all. */
    EXPECT(shortest_delay < CML_MS(20));
}

static int spawn_then_spin(cml_group *group, void *done)
{
    EXPECT_OK(cml_group_spawn(group, set_flag, done));
    spin_until(done);
    return CML_OK;
}

SINGLE_TEST(r6_new_thread_is_not_stuck_behind_its_busy_spawner)
{
    play_with_spare_workers(spawn_then_spin);
}

static int spawn_many_then_spin(cml_group *group, void *done)
{
    atomic_bool ran[600] = {false};
    for (int i = 0; i < COUNT_OF(ran); i++)
        EXPECT_OK(cml_group_spawn(group, set_flag, &ran[i]));
    for (int i = 0; i < COUNT_OF(ran); i++)
        spin_until(&ran[i]);
    return set_flag(done);
}

SINGLE_TEST(r6_whole_queue_is_taken_from_a_busy_worker)
{
    play_with_spare_workers(spawn_many_then_spin);
}

static int write_byte(void *descriptor)
{
    EXPECT_EQ(write(*(const int *)descriptor, "x", 1), 1);
    return CML_OK;
}

static int spawn_then_read(cml_group *group, void *done)
{
    int ends[2];
    char byte = 0;
    EXPECT_EQ(pipe(ends), 0);
    EXPECT_OK(cml_group_spawn_copy(group, write_byte, &ends[1]));
    EXPECT_EQ(read(ends[0], &byte, 1), 1);
    EXPECT_OK(cml_group_wait(group));
    close(ends[0]);
    close(ends[1]);
    return set_flag(done);
}

SINGLE_TEST(r6_ready_thread_is_not_stuck_behind_a_blocking_libc_call)
{
    play_with_spare_workers(spawn_then_read);
}

static int hold_worker(void *done)
{
    spin_until(done);
    return CML_OK;
}

static int sleep_behind_work(cml_group *group, void *done)
{
    EXPECT_OK(cml_group_spawn(group, hold_worker, done));
    EXPECT_OK(cml_sleep(CML_MS(2)));
    return set_flag(done);
}

SINGLE_TEST(r6_timer_is_not_stuck_behind_work_on_its_worker)
{
    play_with_spare_workers(sleep_behind_work);
}

static int sleep_then_hold_worker(void *done)
{
    EXPECT_OK(cml_sleep(CML_MS(1)));
    return hold_worker(done);
}

static int sleep_beside_timer_woken_work(cml_group *group, void *done)
{
    EXPECT_OK(cml_group_spawn(group, sleep_then_hold_worker, done));
    EXPECT_OK(cml_sleep(CML_MS(4)));
    EXPECT_EQ(cml_sync_for(cml_never(), CML_MS(1)), CML_TIMEOUT);
    EXPECT_OK(cml_blocking(set_flag, NULL));
    return set_flag(done);
}

SINGLE_TEST(r6_long_task_woken_by_a_timer_stalls_no_other_timer)
{
    play_with_spare_workers(sleep_beside_timer_woken_work);
}

static void *send_from_outside(void *channel)
{
    EXPECT_OK(cml_send((cml_chan(int))channel, 1));
    return NULL;
}

static int spin_while_outsider_wakes(cml_group *group, void *done)
{
    pthread_t outsider;
    EXPECT_EQ(pthread_create(&outsider, NULL, send_from_outside, park_receiver(group, done)), 0);
    spin_until(done);
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
    return CML_OK;
}

SINGLE_TEST(r6_thread_woken_from_outside_is_not_stuck_behind_work)
{
    play_with_spare_workers(spin_while_outsider_wakes);
}

static int echo(void *arg)
{
    cml_chan(int) channel = arg;
    for (;;) {
        CML_TRY(cml_recv(channel, NULL));
        CML_TRY(cml_send(channel, 1));
    }
}

static void play_ping_pong(int round_trips)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(echo, channel));
    for (int i = 0; i < round_trips; i++) {
        EXPECT_OK(cml_send(channel, 1));
        EXPECT_OK(cml_recv(channel, NULL));
    }
}

GREEN_TEST(r6_hand_offs_wake_no_worker)
{
    const int64_t sleeps_before = process_sleep_count();
    const cml_time start = cml_now();
    play_ping_pong(UNDER_SANITIZER ? 30000 : 500000);
    /* The worker that watches sleeps about once a millisecond; one woken by hand-offs does so tens of times. */
    const int64_t allowed = 200 + 4 * (cml_now() - start) / CML_MS(1);
    const int64_t sleeps = process_sleep_count() - sleeps_before;
    if (sleeps > allowed)
        harness_fail(__FILE__, __LINE__, "%jd sleeps, where %jd are allowed", (intmax_t)sleeps, (intmax_t)allowed);
}

enum { IDLE_MS = 250 };

static void expect_idle_during(cml_fn *wait)
{
    play_ping_pong(1000);
    EXPECT_OK(cml_blocking(set_flag, NULL));
    let_others_run();
    const cml_time cpu_before = process_cpu_time();
    const int64_t sleeps_before = process_sleep_count();
    EXPECT_OK(wait(NULL));
    EXPECT(process_cpu_time() - cpu_before < CML_MS(IDLE_MS / 10));
    EXPECT(process_sleep_count() - sleeps_before < IDLE_MS / 4); /* nobody polls */
}

static int sleep_idly(void *unused)
{
    (void)unused;
    return cml_sleep(CML_MS(IDLE_MS));
}

GREEN_TEST(r6_run_that_waits_for_a_timer_uses_no_cpu)
{
    expect_idle_during(sleep_idly);
}

static void *send_after_idling(void *channel)
{
    EXPECT_OK(sleep_idly(NULL));
    return send_from_outside(channel);
}

static int wait_for_outsider(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    pthread_t outsider;
    EXPECT_EQ(pthread_create(&outsider, NULL, send_after_idling, channel), 0);
    EXPECT_OK(cml_recv(channel, NULL));
    return pthread_join(outsider, NULL);
}

GREEN_TEST(r6_run_that_waits_for_an_outside_thread_uses_no_cpu)
{
    expect_idle_during(wait_for_outsider);
}
