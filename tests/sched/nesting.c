/* R1 and R3: a run that waits for a nested run leaves the search for deadlock to that run. */
#include "sched/scheduler.h"
#include "support/harness.h"

static int await_rest_of_outer_run(void *outer)
{
    Scheduler *scheduler = outer;
    for (bool is_resting = false; !is_resting;) {
        EXPECT_OK(cml_sleep(CML_MS(1)));
        pthread_mutex_lock(&scheduler->mutex);
        is_resting = load_relaxed(&scheduler->quiet) && load_relaxed(&scheduler->awake) == 0;
        EXPECT(!is_resting || scheduler->quiet_call_at == CML_FOREVER);
        pthread_mutex_unlock(&scheduler->mutex);
    }
    return CML_OK;
}

GREEN_TEST(r1_run_that_waits_for_a_nested_run_plans_no_look_for_deadlock)
{
    EXPECT_OK(test_run(await_rest_of_outer_run, this_host()->scheduler));
}
