/* Mutexes whose holders end, are named in reports, overtake waiters, or lend them to a choice. */
#include "waits.h"

/* Returns the status of a lock, and unlocks if the lock succeeded. */
static int pass_through(void *mutex)
{
    return cml_with_mutex(mutex, give_result, &(int){CML_OK});
}

static int lock_mutex(void *mutex)
{
    return cml_mutex_lock(mutex);
}

static void expect_lost(cml_mutex *mutex)
{
    EXPECT_EQ(cml_mutex_lock(mutex), -ENOTRECOVERABLE);
    EXPECT_EQ(cml_mutex_try_lock(mutex), -ENOTRECOVERABLE);
    EXPECT_CHOICE(cml_choose(cml_never(), cml_on_mutex(mutex)), 1, -ENOTRECOVERABLE);
    EXPECT_EQ(pass_through(mutex), -ENOTRECOVERABLE);
    EXPECT_EQ(cml_mutex_unlock(mutex), -EPERM);
}

static int find_it_lost(void *mutex)
{
    expect_lost(mutex);
    return CML_OK;
}

typedef struct {
    cml_mutex *mutex;
    cml_condition *changed;
    IntChan steps; /* the holder sends once it has the mutex, and receives before it goes on */
} Scene;

static Scene scene_new(void)
{
    cml_mutex *mutex = cml_mutex_new();
    return (Scene){mutex, cml_condition_new(mutex), int_chan(0)};
}

static void scene_free(const Scene *scene)
{
    cml_release(scene->changed);
    cml_release(scene->mutex);
    cml_release(scene->steps);
}

static int hold_until_told(void *arg)
{
    const Scene *scene = arg;
    EXPECT_OK(cml_mutex_lock(scene->mutex));
    EXPECT_OK(send_one(scene->steps));
    return receive_one(scene->steps);
}

static int wait_for_change(void *arg)
{
    const Scene *scene = arg;
    EXPECT_OK(cml_mutex_lock(scene->mutex));
    EXPECT_OK(send_one(scene->steps));
    const int status = cml_condition_wait(scene->changed);
    EXPECT_EQ(cml_mutex_unlock(scene->mutex), -EPERM);
    return status;
}

ANYWHERE_TEST(nobody_gets_a_mutex_whose_holder_has_ended)
{
    Scene scene = scene_new();
    Peer holder;
    Peer waiters[4];
    peer_start(&waiters[0], wait_for_change, &scene);
    next_value(scene.steps);
    peer_start(&holder, hold_until_told, &scene);
    next_value(scene.steps);
    for (int i = 1; i < COUNT_OF(waiters); i++)
        peer_start_blocked(&waiters[i], lock_mutex, scene.mutex);

    stderr_capture_begin();
    EXPECT_OK(send_one(scene.steps));
    EXPECT_OK(peer_join(&holder));
    const char *line = stderr_capture_end();
    EXPECT_CONTAINS(line, "ended while it held the mutex made at " __FILE__);
    EXPECT_EQ(count_occurrences(line, "\n"), 1);
    for (int i = 0; i < COUNT_OF(waiters); i++)
        EXPECT_EQ(peer_join(&waiters[i]), -ENOTRECOVERABLE);
    EXPECT_EQ(cml_condition_wait(scene.changed), -ENOTRECOVERABLE);

    /* A new thread most likely has the address of the holder. */
    peer_start(&holder, find_it_lost, scene.mutex);
    EXPECT_OK(peer_join(&holder));
    scene_free(&scene);
}

static int fail_while_holding(void *arg)
{
    cml_mutex **mutexes = arg;
    for (int i = 0; i < 4; i++)
        EXPECT_OK(cml_mutex_lock(mutexes[i]));
    EXPECT_OK(cml_mutex_unlock(mutexes[1]));
    cml_fail("half-way");
}

static int spawn_clumsy(cml_group *group, void *mutexes)
{
    return cml_spawn_with(&(cml_spawn_options){.name = "clumsy", .group = group}, fail_while_holding, mutexes);
}

static int await_clumsy(void *mutexes)
{
    return cml_with_group(CML_TOGETHER, spawn_clumsy, mutexes);
}

TEST(one_line_names_a_failed_holder_of_several_mutexes)
{
    cml_mutex *mutexes[] = {cml_mutex_new(), cml_mutex_new(), cml_mutex_new(), cml_mutex_new()};
    stderr_capture_begin();
    const int status = test_run(await_clumsy, mutexes);
    const char *lines = stderr_capture_end();
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_EQ(count_occurrences(lines, "ended while it held"), 1);
    EXPECT_EQ(count_occurrences(lines, "thread \"clumsy\""), 2);
    EXPECT_CONTAINS(lines, " and 2 more\n");
    for (int i = 0; i < COUNT_OF(mutexes); i++) {
        if (i == 1)
            EXPECT_OK(pass_through(mutexes[i]));
        else
            expect_lost(mutexes[i]);
        cml_release(mutexes[i]);
    }
}

enum { ORPHANS = 2000 };

typedef cml_chan(cml_mutex *) MutexChan;

static int lock_and_give_away(void *arg)
{
    MutexChan chan = arg;
    const int64_t before = process_heap_bytes();
    for (int i = 0; i < ORPHANS; i++) {
        cml_mutex *mutex = cml_mutex_new();
        EXPECT_OK(cml_mutex_lock(mutex));
        EXPECT_OK(cml_send(chan, mutex));
    }
    EXPECT(process_heap_bytes() - before < KIB(128));
    return cml_recv(chan, NULL);
}

ANYWHERE_TEST(a_mutex_may_be_released_while_it_is_held)
{
    cml_mutex *own = cml_mutex_new();
    EXPECT_OK(cml_mutex_lock(own));
    cml_release(own);

    MutexChan chan = cml_chan_new(cml_mutex *, 0);
    Peer holder;
    stderr_capture_begin();
    peer_start(&holder, lock_and_give_away, chan);
    for (int i = 0; i < ORPHANS; i++) {
        cml_mutex *mutex = NULL;
        EXPECT_OK(cml_recv(chan, &mutex));
        cml_release(mutex);
    }
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(peer_join(&holder), CML_CLOSED);
    EXPECT_EQ(count_occurrences(stderr_capture_end(), "held"), 0);
    cml_release(chan);
}

static int keep_for_ever(void *arg)
{
    const Scene *scene = arg;
    EXPECT_EQ(hold_until_told(arg), CML_CANCELED);
    return cml_mutex_unlock(scene->mutex);
}

static int wait_behind_keeper(void *arg)
{
    Scene *scene = arg;
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.name = "keeper"}, keep_for_ever, scene));
    next_value(scene->steps);
    return pass_through(scene->mutex);
}

TEST(the_deadlock_report_names_the_holder)
{
    Scene scene = scene_new();
    EXPECT_EQ(test_run(wait_behind_keeper, &scene), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), ", held by thread \"keeper\"");
    scene_free(&scene);
}

/* Overtaking */

typedef struct {
    cml_mutex *mutex;
    int turns, most_turns;
    bool is_over;
} Hog;

static int hog_mutex(void *arg)
{
    Hog *hog = arg;
    for (bool is_over = false; !is_over;) {
        EXPECT_OK(cml_mutex_lock(hog->mutex));
        is_over = hog->is_over;
        hog->turns++;
        spin_for(CML_US(250));
        EXPECT_OK(cml_mutex_unlock(hog->mutex));
    }
    return CML_OK;
}

/* The lock finds the mutex handed over, and so does not park at once. */
static int come_behind_hog(void *arg)
{
    Hog *hog = arg;
    hog->mutex = cml_mutex_new();
    Peer peer;
    EXPECT_OK(cml_mutex_lock(hog->mutex));
    peer_start_blocked(&peer, hog_mutex, hog);
    EXPECT_OK(cml_mutex_unlock(hog->mutex));
    EXPECT_OK(cml_mutex_lock(hog->mutex));
    EXPECT(hog->turns <= hog->most_turns);
    hog->is_over = true;
    EXPECT_OK(cml_mutex_unlock(hog->mutex));
    EXPECT_OK(peer_join(&peer));
    cml_release(hog->mutex);
    return CML_OK;
}

SINGLE_TEST(a_waiter_is_overtaken_for_a_millisecond_at_most_and_never_in_a_replay)
{
    EXPECT_OK(cml_run(come_behind_hog, &(Hog){.most_turns = 4}, &(cml_options){.workers = 1}));
    EXPECT_OK(cml_run(come_behind_hog, &(Hog){.most_turns = 1}, &(cml_options){.workers = 1, .seed = 1}));
}

/* Conditions in choices */

ANYWHERE_TEST(a_choice_cannot_lock_the_mutex_of_its_own_condition)
{
    Scene scene = scene_new();
    const cml_event signaled = cml_on_condition(scene.changed);
    const cml_event locking = cml_branch(pass_through, scene.mutex);
    EXPECT_OK(cml_mutex_lock(scene.mutex));
    EXPECT_CHOICE(cml_choose(signaled, locking), 1, -EDEADLK);
    EXPECT_CHOICE(cml_choose(locking, signaled), 0, -EDEADLK);
    EXPECT_CHOICE(cml_choose(signaled, cml_on_mutex(scene.mutex)), 1, -EDEADLK);
    EXPECT_OK(cml_mutex_unlock(scene.mutex));
    scene_free(&scene);
}

static int signal_between_locks(void *arg)
{
    const Scene *scenes = arg;
    EXPECT_OK(cml_mutex_lock(scenes[0].mutex));
    cml_condition_signal(scenes[0].changed);
    let_others_run();
    EXPECT_OK(pass_through(scenes[1].mutex));
    return cml_mutex_unlock(scenes[0].mutex);
}

ANYWHERE_TEST(a_choice_between_conditions_keeps_to_the_order_of_their_mutexes)
{
    Scene scenes[] = {scene_new(), scene_new()};
    for (int first = 0; first < 2; first++) {
        EXPECT_OK(cml_mutex_lock(scenes[0].mutex));
        EXPECT_OK(cml_mutex_lock(scenes[1].mutex));
        Peer peer;
        peer_start(&peer, signal_between_locks, scenes);
        EXPECT_CHOICE(cml_choose(cml_on_condition(scenes[first].changed), cml_on_condition(scenes[1 - first].changed)),
                      first, CML_OK);
        EXPECT_OK(cml_mutex_unlock(scenes[1].mutex));
        EXPECT_OK(cml_mutex_unlock(scenes[0].mutex));
        EXPECT_OK(peer_join(&peer));
    }
    scene_free(&scenes[0]);
    scene_free(&scenes[1]);
}
