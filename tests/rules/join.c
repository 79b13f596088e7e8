/* J1: thread handles. U1: spawning under another custodian. */
#include "support/channels.h"
#include "support/process.h"

static cml_thread *start(cml_fn *fn, void *arg)
{
    cml_thread *thread = NULL;
    EXPECT_OK(cml_thread_start(&thread, NULL, fn, arg));
    return thread;
}

static int result_of(cml_thread *thread)
{
    int result = INT32_MAX;
    EXPECT_OK(cml_join(thread, &result));
    cml_release(thread);
    return result;
}

static int join_thread(void *thread)
{
    return result_of(cml_retain((cml_thread *)thread));
}

GREEN_TEST(j1_result_is_exactly_what_the_function_returned)
{
    const int results[] = {0, 7, -EIO, CML_CANCELED, CML_CLOSED, CML_AGAIN, CML_TIMEOUT, INT32_MIN};
    for (int i = 0; i < COUNT_OF(results); i++) {
        cml_thread *thread = NULL;
        EXPECT_OK(cml_thread_start(&thread, &(cml_spawn_options){.copy = sizeof(int)}, give_result, &results[i]));
        EXPECT_OK(cml_join(thread, NULL));
        EXPECT_EQ(join_thread(thread), results[i]);
        EXPECT_EQ(result_of(thread), results[i]);
    }
}

GREEN_TEST(j1_join_only_watches)
{
    IntChan chan = cml_own(int_chan(0));
    cml_thread *thread = start(receive_one, chan);
    int result = 5;
    EXPECT_CHOICE(cml_try_choose(cml_on_join(thread, &result)), -1, CML_AGAIN);
    EXPECT_CHOICE(cml_choose(cml_on_join(thread, &result), cml_always()), 1, CML_OK);
    EXPECT_EQ(cml_sync_for(cml_on_join(thread, &result), CML_US(100)), CML_TIMEOUT);
    Offer offer = offering(cml_on_join(thread, &result));
    EXPECT_CHOICE(cml_choose(offer_branch(&offer), cml_after(CML_US(100))), 1, CML_OK);
    EXPECT_LOST(&offer);
    cml_event join = cml_on_join(thread, &result);
    EXPECT_EQ(call_interrupted(CML_CANCELED, sync_event, &join), CML_CANCELED);
    EXPECT_EQ(result, 5);
    EXPECT_OK(cml_send(chan, 1));
    EXPECT_CHOICE(cml_choose(cml_never(), join), 1, CML_OK);
    EXPECT(result >= 0 && result != 5);
    cml_release(thread);
}

GREEN_TEST(j1_cancel_reaches_a_thread_at_any_stage)
{
    for (int round = 0; round < 200; round++) {
        cml_thread *thread = start(wait_for_ever, NULL);
        for (int i = 0; i < round % 3; i++)
            EXPECT_OK(cml_yield());
        cml_cancel(thread);
        EXPECT_OK(cml_join(thread, NULL));
        cml_cancel(thread);
        EXPECT_EQ(result_of(thread), CML_CANCELED);
    }
}

GREEN_TEST(j1_every_joiner_gets_the_result)
{
    cml_thread *thread = start(wait_for_ever, NULL);
    cml_thread *joiners[5];
    for (int i = 0; i < COUNT_OF(joiners); i++)
        joiners[i] = start(join_thread, thread);
    let_others_run();
    cml_cancel(thread);
    for (int i = 0; i < COUNT_OF(joiners); i++)
        EXPECT_EQ(result_of(joiners[i]), CML_CANCELED);
    cml_release(thread);
}

static void *cancel_and_join(void *thread)
{
    cml_cancel(thread);
    EXPECT_EQ(join_thread(thread), CML_CANCELED);
    return NULL;
}

GREEN_TEST(j1_outside_thread_cancels_and_joins)
{
    cml_thread *thread = start(wait_for_ever, NULL);
    pthread_t outsider;
    EXPECT_OK(pthread_create(&outsider, NULL, cancel_and_join, thread));
    EXPECT_OK(cml_join(thread, NULL));
    EXPECT_OK(pthread_join(outsider, NULL));
    cml_release(thread);
}

static int leave_thread_behind(void *out)
{
    return cml_thread_start(out, NULL, wait_for_ever, NULL);
}

TEST(j1_handle_outlives_its_run)
{
    cml_thread *thread = NULL;
    EXPECT_OK(test_run(leave_thread_behind, &thread));
    cml_cancel(thread);
    EXPECT_EQ(result_of(thread), CML_CANCELED);
}

static int join_failing_thread(void *result)
{
    *(int *)result = result_of(start(fail_with, "it broke"));
    return CML_OK;
}

TEST(j1_failure_is_the_result)
{
    int result = 0;
    stderr_capture_begin();
    const int status = test_run(join_failing_thread, &result);
    EXPECT_CONTAINS(stderr_capture_end(), "join.c:");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_EQ(result, CML_FAILED);
}

static int join_self(void *handle)
{
    return cml_join(*(cml_thread **)handle, NULL);
}

GREEN_TEST(j1_thread_cannot_join_itself)
{
    cml_thread *thread = NULL;
    EXPECT_OK(cml_thread_start(&thread, NULL, join_self, &thread));
    EXPECT_EQ(result_of(thread), -EDEADLK);
}

GREEN_TEST(j1_release_does_not_cancel_and_a_group_still_counts_the_thread)
{
    atomic_bool ended = false;
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    cml_thread *thread = NULL;
    EXPECT_OK(cml_thread_start(&thread, &(cml_spawn_options){.group = group}, sleep_undisturbed, &ended));
    cml_release(thread);
    EXPECT_OK(cml_group_wait(group));
    EXPECT(ended);
}

static int own_in_joined_thread(void *unused)
{
    (void)unused;
    EXPECT(cml_own_with("released", trace) != NULL);
    return result_of(start(sleep_undisturbed, NULL));
}

GREEN_TEST(j1_joined_thread_has_left_its_custodian)
{
    EXPECT_OK(cml_contained(own_in_joined_thread, NULL));
    EXPECT_TRACE("released");
}

static int join_stuck_thread(void *unused)
{
    (void)unused;
    return cml_join(cml_own(start(wait_for_ever, NULL)), NULL);
}

TEST(j1_deadlock_report_names_the_joined_thread)
{
    EXPECT_EQ(cml_run(join_stuck_thread, NULL, &(cml_options){.workers = test_workers(), .isolated = true}),
              CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), "waits for the end of the thread spawned at ");
}

SINGLE_TEST(j1_bad_input_gets_a_status)
{
    cml_thread *thread = (cml_thread *)(void *)&thread;
    EXPECT_EQ(cml_thread_start(&thread, NULL, wait_for_ever, NULL), CML_NO_RUN);
    EXPECT(thread == NULL);
    EXPECT_EQ(cml_thread_start(NULL, NULL, wait_for_ever, NULL), -EINVAL);
    EXPECT_EQ(cml_thread_start(&thread, NULL, NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_thread_start(&thread, &(cml_spawn_options){.copy = 4}, wait_for_ever, NULL), -EINVAL);
    EXPECT_EQ(cml_join(NULL, NULL), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_join(NULL, NULL)), -EINVAL);
    cml_cancel(NULL);
    EXPECT(cml_custodian_root() == NULL);
}

typedef struct {
    cml_custodian *custodian;
    IntChan started;
    cml_thread *thread;
} Manager;

static int manage(void *started)
{
    EXPECT(cml_own_with("manager's", trace) != NULL);
    EXPECT_OK(cml_send((IntChan)started, 1));
    return wait_for_ever(NULL);
}

static int start_manager_in_request(void *arg)
{
    Manager *manager = arg;
    EXPECT(cml_own_with("request's", trace) != NULL);
    const cml_spawn_options options = {.custodian = manager->custodian};
    EXPECT_OK(cml_thread_start(&manager->thread, &options, manage, manager->started));
    return cml_recv(manager->started, NULL);
}

static int start_manager_under(cml_custodian *custodian)
{
    Manager manager = {custodian, int_chan(0), NULL};
    EXPECT_OK(cml_contained(start_manager_in_request, &manager));
    EXPECT_TRACE("request's");
    cml_custodian_shutdown(custodian == cml_custodian_root() ? NULL : custodian);
    EXPECT_TRACE("request's");
    cml_cancel(manager.thread);
    EXPECT_EQ(result_of(manager.thread), CML_CANCELED);
    cml_release(manager.started);
    return CML_OK;
}

GREEN_TEST(u1_thread_under_another_custodian_keeps_only_that_custodians_things)
{
    cml_custodian *custodian = cml_custodian_new();
    EXPECT_OK(start_manager_under(custodian));
    EXPECT_TRACE("request's manager's");
    cml_release(custodian);
}

static int start_manager_under_root(void *unused)
{
    (void)unused;
    EXPECT_OK(start_manager_under(cml_custodian_root()));
    EXPECT_TRACE("request's");
    return CML_OK;
}

TEST(u1_things_of_a_thread_under_the_root_last_until_the_run_ends)
{
    EXPECT_OK(test_run(start_manager_under_root, NULL));
    EXPECT_TRACE("request's manager's");
}
