/* A limit ends any loop of calls, wherever the loop blocks or uses up its turn. */
#include "support/channels.h"
#include "support/process.h"

enum { MOST_CALLS = 256 };

static int nap(void *unused)
{
    (void)unused;
    return cml_sleep(CML_US(1));
}

static int try_nothing(void *unused)
{
    (void)unused;
    return cml_try_choose(cml_never()).index;
}

static int shield_nap(void *unused)
{
    return cml_shielded(nap, unused);
}

static int shield_try(void *unused)
{
    return cml_shielded(try_nothing, unused);
}

static void nap_in_drop(void *value)
{
    EXPECT_OK(nap(value));
}

static int release_with_nap(void *unused)
{
    (void)unused;
    IntChan chan = cml_chan_new_drop(int, 1, nap_in_drop);
    EXPECT_OK(cml_try_send(chan, 1));
    cml_release(chan);
    return CML_OK;
}

typedef struct {
    cml_fn *step;
    int calls_before; /* shifts the call at which the turn ends */
} Loop;

static int loop_past_limit(void *arg)
{
    const Loop *loop = arg;
    spin_for(CML_MS(2));
    for (int i = 0; i < loop->calls_before; i++)
        (void)try_nothing(NULL);
    for (int round = 0; round < MOST_CALLS; round++) {
        (void)loop->step(NULL);
        CML_TRY(cml_sync(cml_always()));
    }
    return CML_OK;
}

ANYWHERE_TEST(k4_a_limit_is_noticed_by_a_loop_that_blocks_or_ends_its_turns_in_shields)
{
    cml_fn *const steps[] = {shield_nap, shield_try, release_with_nap};
    for (int i = 0; i < 2 * COUNT_OF(steps); i++)
        EXPECT_EQ(cml_within(CML_MS(1), loop_past_limit, &(Loop){steps[i / 2], i % 2}), CML_TIMEOUT);
}
