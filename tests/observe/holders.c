/* Dumps and deadlock reports name the holders of mutexes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"
#include "support/process.h"

static cml_mutex *till, *safe;
static cml_chan(int) orders;

static void set_scene(void)
{
    till = cml_named(cml_mutex_new(), "the till");
    safe = cml_named(cml_mutex_new(), "the safe");
    orders = cml_named(cml_chan_new(int, 0), "orders");
}

static void spawn_named(const char *name, cml_fn *fn, void *arg)
{
    EXPECT_OK((cml_spawn_with)(&(cml_spawn_options){.name = name}, fn, arg));
}

/* The test's time limit catches a dump that never has the text. */
static void await_in_dump(const char *text)
{
    for (bool is_there = false; !is_there;) {
        EXPECT_OK(cml_sleep(CML_MS(1)));
        char *dump = cml_dump();
        is_there = strstr(dump, text) != NULL;
        free(dump);
    }
}

static int pay(void *mutex)
{
    return cml_with_mutex(mutex, set_flag, NULL);
}

static int await_order_at(void *mutex)
{
    return cml_with_mutex(mutex, receive_one, orders);
}

static int pay_in_pool(void *mutex)
{
    return cml_blocking(pay, mutex);
}

static int crowd_the_till(void *unused)
{
    for (int i = 0; i < 3; i++) {
        spawn_named("clerk", await_order_at, till);
        spawn_named("clerk", receive_one, orders);
    }
    return wait_for_ever(unused);
}

TEST(a_holder_is_not_folded_with_the_threads_of_its_name)
{
    set_scene();
    EXPECT_EQ(test_run(crowd_the_till, NULL), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(),
                    "  thread \"clerk\" waits to lock the till, held by thread \"clerk\" (2 such threads)\n"
                    "  thread \"clerk\" waits to receive from orders (3 such threads)\n"
                    "  thread \"clerk\" waits to receive from orders; it holds the till\n");
}

static int choose_among_many(void *unused)
{
    (void)unused;
    cml_event events[22];
    for (size_t i = 0; i < 20; i++)
        events[i] = cml_on_recv(orders, NULL);
    events[20] = cml_on_mutex(till);
    events[21] = cml_branch(pay, safe);
    const cml_choice choice = cml_choose_n(events, 22);
    return choice.index == 20 ? cml_mutex_unlock(till) : CML_OK;
}

GREEN_TEST(a_mutex_is_named_however_late_it_comes_in_a_choice)
{
    set_scene();
    EXPECT_OK(cml_mutex_lock(till));
    EXPECT_OK(cml_mutex_lock(safe));
    spawn_named("chooser", choose_among_many, NULL);
    await_in_dump("orders, or to lock the till, held by thread \"main\", or to lock the safe, held by thread \"main\", "
                  "or on 12 more events\n  thread \"main\" is running; it holds the safe and the till\n");
    EXPECT_OK(cml_mutex_unlock(safe));
    EXPECT_OK(cml_mutex_unlock(till));
}

static int await_signal(void *condition)
{
    return cml_condition_wait(condition);
}

static int await_signal_at_till(void *condition)
{
    return cml_with_mutex(till, await_signal, condition);
}

GREEN_TEST(the_holder_of_a_conditions_mutex_is_named_before_and_after_the_signal)
{
    set_scene();
    cml_condition *change = cml_own(cml_named(cml_condition_new(till), "change"));
    spawn_named("guest", await_signal_at_till, change);
    await_in_dump("thread \"guest\" waits for a signal of change\n");
    EXPECT_OK(cml_mutex_lock(till));
    await_in_dump("thread \"guest\" waits for a signal of change, whose mutex is held by thread \"main\"\n");
    cml_condition_signal(change);
    await_in_dump("thread \"guest\" waits to lock the till, held by thread \"main\"\n");
    EXPECT_OK(cml_mutex_unlock(till));
}

static int await_order_in_pool(void *mutex)
{
    return cml_blocking(await_order_at, mutex);
}

GREEN_TEST(a_blocking_call_is_named_by_its_caller_as_holder_and_as_waiter)
{
    set_scene();
    spawn_named("loader", await_order_in_pool, till);
    while (cml_mutex_try_lock(till) == CML_OK) {
        EXPECT_OK(cml_mutex_unlock(till));
        let_others_run();
    }
    spawn_named("guest", pay, till);
    spawn_named("saver", pay_in_pool, till);
    await_in_dump("thread \"guest\" waits to lock the till, held by a blocking call of thread \"loader\"\n");
    await_in_dump(
        "outside threads that wait, and need or hold a mutex (2 in all)\n"
        "  a blocking call of thread \"loader\" waits to receive from orders; it holds the till\n"
        "  a blocking call of thread \"saver\" waits to lock the till, held by a blocking call of thread \"loader\"\n");
    EXPECT_OK(send_one(orders));
}

static _Atomic pid_t visitor_id;

static void *visit(void *mutex)
{
    atomic_store(&visitor_id, os_thread_id());
    EXPECT_OK(pay(mutex));
    return NULL;
}

SINGLE_TEST(outside_threads_are_named_by_their_ids_as_holders_and_as_waiters)
{
    set_scene();
    EXPECT_OK(cml_mutex_lock(till));
    char expected[128];
    EXPECT_EQ(cml_run(pay, till, &(cml_options){.isolated = true}), CML_DEADLOCK);
    (void)snprintf(expected, sizeof expected, "waits to lock the till, held by outside thread %d", os_thread_id());
    EXPECT_CONTAINS(cml_run_error(), expected);

    pthread_t visitor;
    EXPECT_OK(pthread_create(&visitor, NULL, visit, till));
    await_in_dump(expected);
    (void)snprintf(expected, sizeof expected, "\n  outside thread %d waits to lock", atomic_load(&visitor_id));
    await_in_dump(expected);
    EXPECT_OK(cml_mutex_unlock(till));
    EXPECT_OK(pthread_join(visitor, NULL));
}

static int pay_in_nested_run(void *unused)
{
    (void)unused;
    EXPECT_EQ(test_run(pay, till), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), "thread \"main\" waits to lock the till, held by thread \"owner\"");
    return CML_OK;
}

static int own_the_till(void *unused)
{
    return cml_with_mutex(till, pay_in_nested_run, unused);
}

GREEN_TEST(a_holder_in_another_run_is_named)
{
    set_scene();
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK((cml_spawn_with)(&(cml_spawn_options){.name = "owner", .group = group}, own_the_till, NULL));
    EXPECT_OK(cml_group_wait(group));
}

static atomic_bool has_dumped;

static void *pay_briefly(void *unused)
{
    (void)unused;
    EXPECT_OK(pay(till));
    return NULL;
}

static int join(void *visitor)
{
    return -pthread_join(*(pthread_t *)visitor, NULL);
}

static int join_in_pool(void *visitor)
{
    return cml_blocking(join, visitor);
}

static int pay_in_every_way(void *unused)
{
    (void)unused;
    while (!atomic_load(&has_dumped)) {
        pthread_t visitor;
        CML_TRY(cml_spawn_with(&(cml_spawn_options){.name = "passer-by"}, pay_in_pool, till));
        CML_TRY(cml_mutex_lock(till));
        EXPECT_OK(pthread_create(&visitor, NULL, pay_briefly, NULL));
        let_others_run();
        EXPECT_OK(cml_mutex_unlock(till));
        EXPECT_OK(cml_shielded(join_in_pool, &visitor));
    }
    return CML_OK;
}

GREEN_TEST(a_dump_is_safe_while_holders_come_and_go)
{
    set_scene();
    for (int i = 0; i < 3; i++)
        spawn_named("regular", pay_in_every_way, NULL);
    for (int i = 0; i < 50; i++)
        await_in_dump(", held by ");
    atomic_store(&has_dumped, true);
}
