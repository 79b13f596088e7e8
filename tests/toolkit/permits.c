/* Mutexes and semaphores. */
#include <limits.h>

#include "waits.h"

static int lock_mutex(void *mutex)
{
    return cml_mutex_lock(mutex);
}

static int take_permit(void *semaphore)
{
    return cml_semaphore_wait(semaphore);
}

static int find_it_taken(void *mutex)
{
    EXPECT_EQ(cml_mutex_try_lock(mutex), CML_AGAIN);
    EXPECT_EQ(cml_sync_for(cml_on_mutex(mutex), CML_US(100)), CML_TIMEOUT);
    return cml_mutex_unlock(mutex);
}

ANYWHERE_TEST(only_the_holder_unlocks_and_it_cannot_lock_again)
{
    cml_mutex *mutex = cml_mutex_new();
    EXPECT_EQ(cml_mutex_unlock(mutex), -EPERM);
    EXPECT_OK(cml_choose(cml_never(), cml_branch(lock_mutex, mutex)).result);
    EXPECT_EQ(cml_mutex_lock(mutex), -EDEADLK);
    EXPECT_EQ(cml_mutex_try_lock(mutex), -EDEADLK);
    EXPECT_EQ(cml_sync(cml_on_mutex(mutex)), -EDEADLK);
    Peer other;
    peer_start(&other, find_it_taken, mutex);
    EXPECT_EQ(peer_join(&other), -EPERM);
    EXPECT_OK(cml_mutex_unlock(mutex));
    EXPECT_EQ(cml_mutex_unlock(mutex), -EPERM);
    cml_release(mutex);
}

ANYWHERE_TEST(a_semaphore_counts_its_permits)
{
    cml_semaphore *semaphore = cml_semaphore_new(2);
    EXPECT_OK(cml_semaphore_wait(semaphore));
    EXPECT_OK(cml_semaphore_try_wait(semaphore));
    EXPECT_EQ(cml_semaphore_try_wait(semaphore), CML_AGAIN);
    EXPECT_EQ(cml_sync_for(cml_on_semaphore(semaphore), CML_US(100)), CML_TIMEOUT);
    Peer waiter;
    peer_start_blocked(&waiter, take_permit, semaphore);
    for (int i = 0; i < 4; i++)
        EXPECT_OK(cml_semaphore_post(semaphore));
    EXPECT_OK(peer_join(&waiter));
    EXPECT_EQ(cml_semaphore_permits(semaphore), 3);
    cml_release(semaphore);
}

typedef struct {
    cml_mutex *mutex;
    char *name;
} Guest;

static int sign(void *name)
{
    trace(name);
    return CML_OK;
}

static int sign_under_mutex(void *arg)
{
    const Guest *guest = arg;
    return cml_with_mutex(guest->mutex, sign, guest->name);
}

ONE_WORKER_TEST(waiters_are_served_in_order_and_nobody_overtakes)
{
    cml_mutex *mutex = cml_mutex_new();
    Guest guests[] = {{mutex, "a"}, {mutex, "b"}, {mutex, "c"}, {mutex, "d"}};
    Peer peers[COUNT_OF(guests)];
    EXPECT_OK(cml_mutex_lock(mutex));
    for (int i = 0; i < COUNT_OF(guests); i++)
        peer_start_blocked(&peers[i], sign_under_mutex, &guests[i]);
    cml_group_cancel(peers[0].group); /* its offer is still queued */
    EXPECT_OK(cml_mutex_unlock(mutex));
    EXPECT_EQ(cml_mutex_try_lock(mutex), CML_AGAIN);
    EXPECT_OK(sign_under_mutex(&(Guest){mutex, "e"}));
    EXPECT_EQ(peer_join(&peers[0]), CML_CANCELED);
    join_all(peers + 1, COUNT_OF(peers) - 1);
    EXPECT_TRACE("b c d e");
    cml_release(mutex);
}

ONE_WORKER_TEST(a_permit_handed_to_a_waiter_survives_a_late_cancellation)
{
    cml_semaphore *semaphore = cml_semaphore_new(0);
    Peer waiter;
    peer_start_blocked(&waiter, take_permit, semaphore);
    EXPECT_OK(cml_semaphore_post(semaphore));
    EXPECT_OK(cancel_and_join(&waiter));
    EXPECT_EQ(cml_semaphore_permits(semaphore), 0);
    cml_release(semaphore);
}

GREEN_TEST(an_interrupted_wait_takes_nothing)
{
    cml_mutex *mutex = cml_mutex_new();
    cml_semaphore *semaphore = cml_semaphore_new(1);
    expect_interruptible(lock_mutex, mutex);
    expect_interruptible(sign_under_mutex, &(Guest){mutex, "never"});
    expect_interruptible(take_permit, semaphore);
    EXPECT_EQ(cml_mutex_unlock(mutex), -EPERM);
    EXPECT_EQ(cml_semaphore_permits(semaphore), 1);
    EXPECT_TRACE("");
    cml_release(mutex);
    cml_release(semaphore);
}

static int fail_under_mutex(void *mutex)
{
    return cml_with_mutex(mutex, fail_with, "while holding");
}

TEST(with_mutex_unlocks_when_its_function_fails)
{
    cml_mutex *mutex = cml_mutex_new();
    stderr_capture_begin();
    const int status = test_run(fail_under_mutex, mutex);
    EXPECT_CONTAINS(stderr_capture_end(), "while holding");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_EQ(cml_with_mutex(mutex, give_result, &(int){-EIO}), -EIO);
    EXPECT_OK(cml_mutex_try_lock(mutex));
    cml_release(mutex);
}

static int lock_for_ever(void *mutex)
{
    for (;;) {
        CML_TRY(cml_mutex_lock(mutex));
        EXPECT_OK(cml_mutex_unlock(mutex));
    }
}

ONE_WORKER_TEST(r6_a_loop_on_a_free_mutex_lets_others_run)
{
    cml_mutex *mutex = cml_mutex_new();
    Peer spinner;
    peer_start_blocked(&spinner, lock_for_ever, mutex);
    EXPECT_EQ(cancel_and_join(&spinner), CML_CANCELED);
    cml_release(mutex);
}

SINGLE_TEST(bad_arguments_are_refused)
{
    EXPECT_EQ(cml_mutex_lock(NULL), -EINVAL);
    EXPECT_EQ(cml_mutex_try_lock(NULL), -EINVAL);
    EXPECT_EQ(cml_mutex_unlock(NULL), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_mutex(NULL)), -EINVAL);
    EXPECT_EQ(cml_with_mutex(NULL, sign, "never"), -EINVAL);
    EXPECT_EQ(cml_semaphore_wait(NULL), -EINVAL);
    EXPECT_EQ(cml_semaphore_try_wait(NULL), -EINVAL);
    EXPECT_EQ(cml_semaphore_post(NULL), -EINVAL);
    EXPECT_EQ(cml_semaphore_permits(NULL), -EINVAL);
    EXPECT(cml_semaphore_new(SIZE_MAX) == NULL);
    cml_semaphore *brimming = cml_semaphore_new(SSIZE_MAX);
    cml_mutex *mutex = cml_mutex_new();
    EXPECT_EQ(cml_semaphore_post(brimming), -EOVERFLOW);
    EXPECT_EQ(cml_semaphore_permits(brimming), SSIZE_MAX);
    EXPECT_EQ(cml_with_mutex(mutex, NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_close(mutex), -EINVAL);
    cml_release(brimming);
    cml_release(mutex);
}

TEST(the_deadlock_report_names_the_mutex_or_the_semaphore)
{
    cml_mutex *mutex = cml_mutex_new();
    cml_semaphore *semaphore = cml_semaphore_new(0);
    EXPECT_OK(cml_mutex_lock(mutex));
    EXPECT_STUCK(lock_mutex, mutex, "waits to lock the mutex");
    EXPECT_STUCK(take_permit, semaphore, "waits for a permit of the semaphore");
    cml_release(mutex);
    cml_release(semaphore);
}

typedef struct {
    cml_semaphore *done;
    int result; /* plain: only the semaphore orders its writer and its reader */
} Errand;

static int run_errand(void *arg)
{
    Errand *errand = arg;
    errand->result = 42;
    return cml_semaphore_post(errand->done);
}

ANYWHERE_TEST(c7_whoever_gets_a_permit_may_free_the_semaphore)
{
    for (int round = 0; round < 300; round++) {
        Errand errand = {cml_semaphore_new(0), 0};
        Peer peer;
        peer_start(&peer, run_errand, &errand);
        EXPECT_OK(sync_doggedly(cml_on_semaphore(errand.done), (unsigned)round));
        EXPECT_EQ(errand.result, 42);
        cml_release(errand.done);
        EXPECT_OK(peer_join(&peer));
    }
}

enum { THREADS = 5, ROUNDS = 2000, PERMITS = 2 };

typedef struct {
    cml_mutex *mutex;
    cml_semaphore *semaphore;
    atomic_int admitted;
    int count; /* plain: only the mutex orders its writers */
} Shared;

static int count_under_mutex(void *arg)
{
    Shared *shared = arg;
    for (unsigned round = 0; round < ROUNDS; round++) {
        EXPECT_OK(round % 2 ? cml_mutex_lock(shared->mutex) : sync_doggedly(cml_on_mutex(shared->mutex), round));
        const int count = shared->count;
        if (round % 5 == 0)
            EXPECT_OK(cml_yield());
        shared->count = count + 1;
        EXPECT_OK(cml_mutex_unlock(shared->mutex));
    }
    return CML_OK;
}

ANYWHERE_TEST(a_contended_mutex_has_one_holder)
{
    Shared shared = {.mutex = cml_mutex_new()};
    Peer peers[THREADS];
    start_all(peers, THREADS, count_under_mutex, &shared);
    join_all(peers, THREADS);
    EXPECT_EQ(shared.count, THREADS * ROUNDS);
    cml_release(shared.mutex);
}

static int pass_through(void *arg)
{
    Shared *shared = arg;
    for (unsigned round = 0; round < ROUNDS; round++) {
        EXPECT_OK(round % 2 ? cml_semaphore_wait(shared->semaphore)
                            : sync_doggedly(cml_on_semaphore(shared->semaphore), round));
        EXPECT(++shared->admitted <= PERMITS);
        if (round % 3 == 0)
            EXPECT_OK(cml_yield());
        shared->admitted--;
        EXPECT_OK(cml_semaphore_post(shared->semaphore));
    }
    return CML_OK;
}

ANYWHERE_TEST(a_contended_semaphore_neither_loses_nor_makes_permits)
{
    Shared shared = {.semaphore = cml_semaphore_new(PERMITS)};
    Peer peers[THREADS];
    start_all(peers, THREADS, pass_through, &shared);
    join_all(peers, THREADS);
    EXPECT_EQ(cml_semaphore_permits(shared.semaphore), PERMITS);
    cml_release(shared.semaphore);
}
