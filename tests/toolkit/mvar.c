/* MVars. */
#include <string.h>

#include "waits.h"

typedef cml_mvar(int) IntMvar;

ANYWHERE_TEST(an_mvar_is_empty_or_holds_one_value)
{
    IntMvar mvar = cml_mvar_new(int);
    int value = UNTOUCHED;
    EXPECT(!cml_mvar_is_full(mvar));
    EXPECT_EQ(cml_mvar_try_take(mvar, &value), CML_AGAIN);
    EXPECT(!is_ready(cml_on_mvar_read(mvar, &value)) && !is_ready(cml_on_mvar_swap(mvar, &value)));
    EXPECT_EQ(cml_sync_for(cml_on_mvar_take(mvar, &value), CML_US(100)), CML_TIMEOUT);
    EXPECT_EQ(value, UNTOUCHED);

    EXPECT_OK(cml_mvar_put(mvar, 1));
    EXPECT(cml_mvar_is_full(mvar));
    EXPECT_EQ(cml_mvar_try_put(mvar, 2), CML_AGAIN);
    EXPECT_OK(cml_mvar_read(mvar, &value));
    EXPECT_EQ(value, 1);
    value = 3;
    EXPECT_OK(cml_mvar_swap(mvar, &value));
    EXPECT_EQ(value, 1);
    EXPECT_OK(cml_mvar_take(mvar, &value));
    EXPECT_EQ(value, 3);
    EXPECT(!cml_mvar_is_full(mvar));
    cml_release(mvar);
}

typedef struct {
    char text[150];
} Letter;

SINGLE_TEST(a_swap_exchanges_a_large_value_whole)
{
    Letter letters[2];
    for (size_t i = 0; i < sizeof letters; i++)
        ((unsigned char *)letters)[i] = (unsigned char)i;
    cml_mvar(Letter) mvar = cml_mvar_new(Letter);
    Letter letter = letters[1];
    EXPECT_OK(cml_mvar_put(mvar, letters[0]));
    EXPECT_OK(cml_mvar_swap(mvar, &letter));
    EXPECT(memcmp(&letter, &letters[0], sizeof letter) == 0);
    EXPECT_OK(cml_mvar_take(mvar, &letter));
    EXPECT(memcmp(&letter, &letters[1], sizeof letter) == 0);
    cml_release(mvar);
}

ONE_WORKER_TEST(readers_see_the_next_put_and_the_others_are_served_in_order)
{
    IntMvar mvar = cml_mvar_new(int);
    int values[] = {20, 0, 0, 0, 40, 50};
    cml_event events[] = {cml_on_mvar_swap(mvar, &values[0]), cml_on_mvar_take(mvar, &values[1]),
                          cml_on_mvar_read(mvar, &values[2]), cml_on_mvar_take(mvar, &values[3]),
                          cml_on_mvar_put(mvar, &values[4]),  cml_on_mvar_put(mvar, &values[5])};
    Peer peers[COUNT_OF(events)];
    for (int i = 0; i < 4; i++)
        peer_start_blocked(&peers[i], sync_event, &events[i]);
    EXPECT_OK(cml_mvar_try_put(mvar, 10));
    EXPECT_OK(cml_mvar_try_put(mvar, 30));
    EXPECT_OK(cml_mvar_try_put(mvar, 35));
    for (int i = 4; i < COUNT_OF(events); i++)
        peer_start_blocked(&peers[i], sync_event, &events[i]);
    const int expected[] = {35, 40, 50};
    for (int i = 0; i < COUNT_OF(expected); i++) {
        int value = UNTOUCHED;
        EXPECT_EQ(cml_mvar_try_put(mvar, -1), CML_AGAIN);
        EXPECT_OK(cml_mvar_try_take(mvar, &value));
        EXPECT_EQ(value, expected[i]);
    }
    join_all(peers, COUNT_OF(peers));
    EXPECT(values[0] == 10 && values[1] == 20 && values[2] == 10 && values[3] == 30);
    cml_release(mvar);
}

static int put_one(void *mvar)
{
    return cml_mvar_put((IntMvar)mvar, 1);
}

static int take_one(void *mvar)
{
    return cml_mvar_take((IntMvar)mvar, &(int){0});
}

GREEN_TEST(an_interrupted_call_has_no_effect)
{
    IntMvar mvar = cml_mvar_new(int);
    expect_interruptible(put_one, mvar);
    Peer taker;
    peer_start_blocked(&taker, take_one, mvar);
    EXPECT_EQ(cancel_and_join(&taker), CML_CANCELED);
    EXPECT_OK(cml_mvar_try_put(mvar, 2));
    expect_interruptible(take_one, mvar);
    EXPECT(cml_mvar_is_full(mvar));
    cml_release(mvar);
}

SINGLE_TEST(bad_arguments_are_refused)
{
    IntMvar none = NULL;
    IntMvar mvar = cml_mvar_new(int);
    int value = 0;
    EXPECT_EQ(cml_mvar_put(none, 1), -EINVAL);
    EXPECT_EQ(cml_mvar_take(none, &value), -EINVAL);
    EXPECT_EQ(cml_mvar_read(none, &value), -EINVAL);
    EXPECT_EQ(cml_mvar_swap(none, &value), -EINVAL);
    EXPECT_EQ(cml_mvar_swap(mvar, NULL), -EINVAL);
    EXPECT_EQ(cml_close(mvar), -EINVAL);
    EXPECT(!cml_mvar_is_full(none));
    cml_release(mvar);
}

TEST(the_deadlock_report_names_the_mvar)
{
    IntMvar mvar = cml_mvar_new(int);
    cml_event read = cml_on_mvar_read(mvar, NULL);
    EXPECT_STUCK(sync_event, &read, "waits to read the MVar of int");
    EXPECT_STUCK(take_one, mvar, "waits to take from the MVar of int");
    EXPECT_OK(put_one(mvar));
    EXPECT_STUCK(put_one, mvar, "waits to put into the MVar of int");
    cml_release(mvar);
}

static int put_twice_over(void *mvar)
{
    const int value = 1;
    return (int)cml_choose(cml_on_mvar_put((IntMvar)mvar, &value), cml_on_mvar_put((IntMvar)mvar, &value)).result;
}

ANYWHERE_TEST(c7_a_taker_may_free_the_mvar_under_the_putter)
{
    for (int round = 0; round < 200; round++) {
        IntMvar mvar = cml_mvar_new(int);
        EXPECT_OK(put_one(mvar));
        Peer putter;
        peer_start(&putter, round % 2 ? put_twice_over : put_one, mvar);
        if (round % 4 < 2)
            settle();
        EXPECT_OK(take_one(mvar));
        EXPECT_OK(take_one(mvar));
        cml_release(mvar);
        EXPECT_OK(peer_join(&putter));
    }
}

enum { THREADS = 4, ROUNDS = 1500 };

typedef struct {
    IntMvar mvar;
    int turns; /* plain: only the MVar orders its writers */
} Counter;

static int count_up(void *arg)
{
    Counter *counter = arg;
    for (unsigned round = 0; round < ROUNDS; round++) {
        int seen = UNTOUCHED;
        int count = UNTOUCHED;
        EXPECT_OK(sync_doggedly(cml_on_mvar_read(counter->mvar, &seen), round));
        EXPECT_OK(round % 2 ? cml_mvar_take(counter->mvar, &count)
                            : sync_doggedly(cml_on_mvar_take(counter->mvar, &count), round));
        EXPECT(seen >= 0 && seen <= count);
        EXPECT_EQ(counter->turns++, count);
        if (round % 3 == 0)
            EXPECT_OK(cml_yield());
        EXPECT_OK(cml_mvar_try_put(counter->mvar, count + 1));
    }
    return CML_OK;
}

ANYWHERE_TEST(racing_takes_lose_no_update)
{
    Counter counter = {cml_mvar_new(int), 0};
    Peer peers[THREADS];
    start_all(peers, THREADS, count_up, &counter);
    EXPECT_OK(cml_mvar_put(counter.mvar, 0));
    join_all(peers, THREADS);
    EXPECT_EQ(counter.turns, THREADS * ROUNDS);
    cml_release(counter.mvar);
}
