/* A broadcast that cuts off its slow subscribers. */
#include "base/random.h"
#include "support/channels.h"
#include "support/process.h"

ANYWHERE_TEST(slow_subscriber_is_cut_off_and_told)
{
    IntChan news = cml_broadcast_new(int, CML_CUT_OFF_AT(3));
    IntChan slow = cml_subscribe(news);
    IntChan quick = cml_subscribe(news);
    CML_DEFER_RELEASE(news);
    CML_DEFER_RELEASE(slow);
    CML_DEFER_RELEASE(quick);
    EXPECT_EQ(cml_chan_capacity(slow), 3);
    for (int i = 0; i < 1000; i++) {
        EXPECT_OK(cml_try_send(news, i));
        EXPECT_EQ(next_value(quick), i);
        if (i == 2)
            EXPECT_EQ(next_value(slow), 0);
        EXPECT_EQ(cml_chan_is_closed(slow), i >= 4);
    }
    EXPECT(cml_chan_length(news) == 0 && cml_chan_length(slow) == 0);
    int value = UNTOUCHED;
    EXPECT_EQ(cml_recv(slow, &value), -ENOBUFS);
    EXPECT_EQ(cml_try_recv_n(slow, &value, 1), -ENOBUFS);
    EXPECT_OK(cml_close(news));
    EXPECT_CHOICE(cml_choose(cml_never(), cml_on_recv(slow, &value)), 1, -ENOBUFS);
    EXPECT_EQ(value, UNTOUCHED);
    EXPECT_EQ(cml_recv(quick, &value), CML_CLOSED);
    EXPECT(cml_broadcast_new(int, CML_CUT_OFF_AT(0)) == NULL);
}

static int count_values(void *subscription)
{
    for (int count = 0, value = 0;; count++) {
        const int status = cml_recv((IntChan)subscription, &value);
        if (status != CML_OK)
            return status == CML_CLOSED ? count : status;
        EXPECT_EQ(value, count);
    }
}

ONE_WORKER_TEST(busy_sender_does_not_cut_off_a_subscriber_on_its_own_worker)
{
    IntChan news = cml_own(cml_broadcast_new(int, CML_CUT_OFF_AT(4)));
    Peer peer;
    peer_start(&peer, count_values, cml_own(cml_subscribe(news)));
    for (int i = 0; i < 2000; i++)
        EXPECT_OK(cml_send(news, i));
    EXPECT_OK(cml_close(news));
    EXPECT_EQ(peer_join(&peer), 2000);
}

enum { ITEMS = 20000, LIMIT = 8, LONGEST_BATCH = 12 };

typedef struct {
    atomic_size_t references;
    atomic_int frees;
} Item;

typedef cml_chan(Item *) ItemChan;

static Item items[ITEMS];

static void drop_item(void *value)
{
    Item *item = *(Item **)value;
    const size_t references = atomic_fetch_sub(&item->references, 1);
    EXPECT(references > 0);
    item->frees += references == 1;
}

/* Subscribes again and again, and reads at an uneven pace until it is cut off or loses interest. */
static int read_unevenly(void *news)
{
    Random random = random_from((uintptr_t)&news);
    for (int status = CML_OK; status != CML_CLOSED;) {
        ItemChan subscription = cml_subscribe((ItemChan)news);
        CML_DEFER_RELEASE(subscription);
        const Item *last = NULL;
        for (Item *item = NULL; random_below(&random, 40) > 0 && (status = cml_recv(subscription, &item)) == CML_OK;) {
            EXPECT(!last || item == last + 1);
            last = item;
            drop_item(&item);
            if (random_below(&random, 4) == 0)
                EXPECT_OK(cml_yield());
        }
        EXPECT(status == CML_OK || status == CML_CLOSED || status == -ENOBUFS);
    }
    return CML_OK;
}

ANYWHERE_TEST(each_counted_value_is_freed_once_and_no_subscriber_sees_a_gap)
{
    ItemChan news = cml_broadcast_new_counted(Item *, CML_CUT_OFF_AT(LIMIT), references, drop_item);
    ItemChan stalled[] = {cml_subscribe(news), cml_subscribe(news)};
    Peer readers[4];
    for (int i = 0; i < COUNT_OF(readers); i++)
        peer_start(&readers[i], read_unevenly, news);
    for (int sent = 0, length = 1; sent < ITEMS; sent += length) {
        Item *batch[LONGEST_BATCH];
        length = MIN_OF(1 + sent % LONGEST_BATCH, ITEMS - sent);
        for (int i = 0; i < length; i++)
            (batch[i] = &items[sent + i])->references = 1;
        EXPECT_OK(cml_send_all(news, batch, (size_t)length, NULL));
    }
    EXPECT_OK(cml_close(news));
    for (int i = 0; i < COUNT_OF(readers); i++)
        EXPECT_OK(peer_join(&readers[i]));
    for (int i = 0; i < ITEMS; i++)
        EXPECT_EQ(items[i].frees, 1);
    for (int i = 0; i < COUNT_OF(stalled); i++) {
        EXPECT_EQ(cml_recv(stalled[i], NULL), -ENOBUFS);
        cml_release(stalled[i]);
    }
    cml_release(news);
}
