#include "scenarios.h"

enum { BATCH = 70, BATCHES = 40 };

/* Whatever stops the sending, the subscription gets exactly the values that were reported as sent. */
static int broadcast_batches(size_t capacity)
{
    cml_chan(int) chan = cml_own(cml_broadcast_new(int, capacity));
    cml_chan(int) subscription = chan ? cml_own(cml_subscribe(chan)) : NULL;
    NEED(subscription);
    int total = 0;
    int status = CML_OK;
    for (int round = 0; round < BATCHES && status == CML_OK; round++) {
        int values[BATCH];
        for (int i = 0; i < BATCH; i++)
            values[i] = total + i;
        size_t sent = 0;
        status = cml_send_all(chan, values, BATCH, &sent);
        total += (int)sent;
    }
    EXPECT_EQ(cml_chan_length(subscription), total);
    for (int expected = 0, value = 0; expected < total; expected++) {
        EXPECT_OK(cml_recv(subscription, &value));
        EXPECT_EQ(value, expected);
    }
    return status;
}

int use_toolkit(void *unused)
{
    (void)unused;
    NEED(cml_own(cml_mvar_new(int)) && cml_own(cml_semaphore_new(1)) && cml_own(cml_barrier_new(2)));
    CML_TRY(broadcast_batches(CML_UNBOUNDED));
    CML_TRY(broadcast_batches(BATCH * BATCHES));
    cml_mutex *mutex = cml_own(cml_mutex_new());
    cml_condition *condition = mutex ? cml_own(cml_condition_new(mutex)) : NULL;
    cml_ticker *ticker = cml_own(cml_ticker_new(1));
    NEED(condition && ticker);
    EXPECT_OK(cml_mutex_lock(mutex));
    const cml_choice choice = cml_choose_first(cml_on_condition(condition), cml_on_tick(ticker));
    EXPECT_OK(cml_mutex_unlock(mutex));
    CML_TRY(choice.result);
    EXPECT_EQ(choice.index, 1);
    return CML_OK;
}
