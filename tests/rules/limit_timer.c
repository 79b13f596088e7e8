/* K4, E8: the waits inside a limit share one timer, which must last as long as the limit is in force, and no longer. */
#include "support/harness.h"

typedef cml_chan(int) IntChan;

#define FAR_OFF CML_SECONDS(3600)

static int send_once(void *chan)
{
    return cml_send((IntChan)chan, 1);
}

/* On one worker the receive parks, and so arms the timer. */
static int park_once(void *unused)
{
    (void)unused;
    IntChan chan = cml_chan_new(int, 0);
    EXPECT_OK(cml_spawn(send_once, chan));
    EXPECT_OK(cml_recv(chan, NULL));
    cml_release(chan);
    return CML_OK;
}

static int wait_for_ever(void *unused)
{
    (void)unused;
    return (int)cml_sync(cml_never());
}

static int park_and_wait_shielded(void *unused)
{
    (void)park_once(unused);
    return cml_shielded(wait_for_ever, NULL);
}

static int park_and_fail(void *unused)
{
    (void)park_once(unused);
    cml_fail("on purpose");
}

static int call_within(void *fn)
{
    return cml_within(FAR_OFF, *(cml_fn **)fn, NULL);
}

static int get_stuck_after(void *fn)
{
    cml_thread *thread = NULL;
    EXPECT_OK(cml_thread_start(&thread, NULL, call_within, fn));
    cml_release(thread);
    return wait_for_ever(NULL);
}

SINGLE_TEST(r3_a_limit_that_is_no_longer_in_force_does_not_put_off_a_deadlock_report)
{
    const cml_options options = {.workers = 1, .isolated = true};
    cml_fn *bodies[] = {park_once, park_and_wait_shielded, park_and_fail};
    for (int i = 0; i < 3; i++)
        EXPECT_EQ(cml_run(get_stuck_after, &bodies[i], &options),
                  bodies[i] == park_and_fail ? CML_FAILED : CML_DEADLOCK);
}

static int park_and_wait(void *unused)
{
    (void)park_once(unused);
    return wait_for_ever(NULL);
}

static int wait_under_changing_limits(void *unused)
{
    const cml_time began = cml_now();
    (void)park_once(unused);
    EXPECT_EQ(cml_within(CML_SECONDS(1), park_and_wait, NULL), CML_TIMEOUT);
    EXPECT(cml_now() - began < CML_SECONDS(2));
    (void)park_once(unused);
    EXPECT_OK(cml_shielded(park_once, NULL));
    EXPECT_OK(cml_within(2 * FAR_OFF, park_once, NULL));
    EXPECT_EQ(cml_within(2 * FAR_OFF, park_and_wait, NULL), CML_TIMEOUT);
    EXPECT(cml_now() - began < FAR_OFF + CML_SECONDS(1));
    return wait_for_ever(NULL);
}

SINGLE_TEST(k4_a_limit_still_ends_a_wait_after_inner_limits_and_shields_have_come_and_gone)
{
    cml_fn *body = wait_under_changing_limits;
    EXPECT_EQ(cml_run(call_within, &body, &(cml_options){.workers = 1, .virtual_time = true}), CML_TIMEOUT);
}
