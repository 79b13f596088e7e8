/* The whole calls among a step's events. They leave the channels alone, so a call that loses has no effect on the
 * ledger. */
#include "step.h"
#include "support/process.h"

const char node_key;

void expect_bound(const Node *node)
{
    while (node && node->quirk != QUIRK_BINDS)
        node = node->parent;
    REQUIRE(cml_value(&node_key) == node, "S2: a branch or a call saw another's value");
}

static int sleep_as_told(void *arg)
{
    const Node *node = arg;
    expect_bound(node);
    return cml_sleep(node->duration);
}

static int give_error(void *unused)
{
    (void)unused;
    return -EIO;
}

static int race(Node *node)
{
    cml_racer racers[] = {
        {.fn = give_error},
        {.fn = sleep_as_told, .arg = node, .delay = CML_FOREVER},
        {.fn = wait_for_ever, .delay = node->duration},
    };
    const int index = cml_race(racers, 3);
    REQUIRE(index == (racers[1].result == CML_OK ? 1 : CML_CANCELED), "W2: a race returned %d", index);
    REQUIRE(racers[2].result == CML_CANCELED, "W2: a loser was not canceled");
    return MIN_OF(index, CML_OK);
}

static int cancel_and_join(void *thread)
{
    int result = CML_OK;
    cml_cancel(thread);
    EXPECT_OK(cml_join(thread, &result));
    REQUIRE(result == CML_CANCELED, "J1: a canceled thread's result was '%s'", cml_strerror(result));
    return CML_OK;
}

static int sleep_beside_thread(Node *node)
{
    cml_thread *thread = NULL;
    CML_DEFER_RELEASE(thread);
    EXPECT_OK(cml_thread_start(&thread, &(cml_spawn_options){.custodian = cml_custodian_root()}, wait_for_ever, NULL));
    const int status = sleep_as_told(node);
    cml_shielded(cancel_and_join, thread);
    return status;
}

static int sleep_locked(Node *node)
{
    cml_mutex *mutex = cml_mutex_new();
    CML_DEFER_RELEASE(mutex);
    REQUIRE(cml_mutex_lock_shielded(mutex) == CML_OK, "S1: the lock for clean-up was refused");
    CML_DEFER_UNLOCK(mutex);
    return sleep_as_told(node);
}

int run_call(void *arg)
{
    Node *node = arg;
    node->is_running = true;
    const int result = node->errand == ERRAND_RACE     ? race(node)
                       : node->errand == ERRAND_THREAD ? sleep_beside_thread(node)
                                                       : sleep_locked(node);
    node->is_running = false;
    return result;
}
