#include <stdatomic.h>

#include "scenarios.h"

enum { RACERS = 10 };

static int count_and_fail(void *count)
{
    ++*(atomic_int *)count;
    return -EIO;
}

static int join_one(void)
{
    atomic_int calls = 0;
    cml_thread *thread = NULL;
    CML_DEFER_RELEASE(thread);
    const int status = cml_thread_start(&thread, NULL, count_and_fail, &calls);
    EXPECT_EQ(thread != NULL, status == CML_OK);
    CML_TRY(status);
    EXPECT_OK(cml_join(thread, NULL));
    EXPECT_EQ(calls, 1);
    return CML_OK;
}

static int call_one(void)
{
    atomic_int calls = 0;
    const cml_event call = cml_on_return(count_and_fail, &calls);
    const int result = (int)cml_sync(cml_on_any(&call, 1, NULL));
    EXPECT_EQ(calls, result == -EIO);
    return result == -EIO ? CML_OK : result;
}

/* A racer that cannot start fails, and the next racer takes its turn. */
static int race_many(void)
{
    atomic_int calls = 0;
    cml_racer racers[RACERS];
    for (int i = 0; i < RACERS; i++)
        racers[i] = (cml_racer){count_and_fail, &calls, CML_FOREVER, 0};
    const int status = cml_race(racers, RACERS);
    EXPECT(status == -EIO || status == -ENOMEM);
    for (int i = 0; i < RACERS; i++)
        calls -= racers[i].result == -EIO;
    EXPECT_EQ(calls, 0);
    return status == -EIO ? CML_OK : status;
}

typedef struct {
    atomic_size_t references;
} Item;

static void drop_item(void *value)
{
    (*(Item **)value)->references--;
}

/* A send that cannot make its cut keeps its value, and leaves the subscription whole. */
static int cut_off(Item *first, Item *second)
{
    cml_chan(Item *) news = cml_broadcast_new_counted(Item *, CML_CUT_OFF_AT(1), references, drop_item);
    CML_DEFER_RELEASE(news);
    cml_chan(Item *) slow = news ? cml_subscribe(news) : NULL;
    CML_DEFER_RELEASE(slow);
    NEED(slow);
    EXPECT_OK(cml_send(news, first));
    const int status = cml_send(news, second);
    EXPECT_EQ(first->references, status != CML_OK);
    EXPECT_EQ(second->references, status != CML_OK);
    EXPECT_EQ(cml_chan_is_closed(slow), status == CML_OK);
    return status;
}

int use_calls(void *unused)
{
    (void)unused;
    CML_TRY(join_one());
    CML_TRY(call_one());
    CML_TRY(race_many());
    return cut_off(&(Item){1}, &(Item){1});
}
