/* A choice in order must not pass an earlier event over for a later event that only seemed ready when the choice
 * looked. A user's object among the events calls a hook whenever the choice looks at it, and so stops the choice
 * half-way. */
#include <pthread.h>
#include <unistd.h>

#include "channel/bounded.h"
#include "channel/ivar.h"
#include "channel/rendezvous.h"
#include "channel/unbounded/unbounded.h"
#include "support/harness.h"

typedef cml_chan(int) IntChan;

/* set_up gives the first four their values. */
static IntChan urgent, routine;
static void (*hook)(int look);
static int looks;
static pthread_t helper;

typedef struct {
    CML_OBJECT_HEADER;
} Hook;

static bool call_hook(const void *object, int64_t request)
{
    (void)object;
    (void)request;
    hook(looks++);
    return false;
}

static int refuse(void *object, int64_t request, void *data)
{
    (void)object;
    (void)request;
    (void)data;
    return -EINVAL;
}

static Hook *set_up(size_t routine_capacity, void (*fn)(int look))
{
    urgent = cml_chan_new(int, 1);
    routine = cml_chan_new(int, routine_capacity);
    hook = fn;
    looks = 0;
    return cml_object_new(Hook, &(cml_object_type){.is_ready = call_hook, .commit = refuse});
}

static void tear_down(Hook *object)
{
    cml_release(object);
    cml_release(urgent);
    cml_release(routine);
}

typedef enum { FAST, GENERAL, BATCH, VARIANTS } Variant;

static cml_event on_routine(Variant variant, int *value)
{
    return variant == BATCH ? cml_on_recv_n(routine, value, 1) : cml_on_recv(routine, value);
}

/* The scan goes from last to first, so the hook runs after both channels have been peeked at. An event without data
 * keeps the choice off its fast path. */
static void expect_urgent_to_win(Hook *object, Variant variant)
{
    int value = 0;
    const cml_choice choice = cml_choose_first(cml_on_object(object, 0, variant == FAST ? &value : NULL),
                                               cml_on_recv(urgent, &value), on_routine(variant, &value));
    EXPECT_EQ(choice.index, 1);
}

/* Does what a sender does that the OS stops once it has its ticket. */
static void stall_a_sender(void)
{
    Host *host = this_host();
    (void)cml_segments_reserve(host, &((Unbounded *)(void *)routine)->segments);
    hazard_clear(&host->hazard);
}

static void send_both(int look)
{
    if (look == 0) {
        EXPECT_OK(cml_try_send(urgent, 1));
        EXPECT_OK(cml_try_send(routine, 2));
    }
}

SINGLE_TEST(a_stalled_sender_does_not_let_a_later_value_pass_an_earlier_event)
{
    for (Variant variant = 0; variant < VARIANTS; variant++) {
        Hook *object = set_up(CML_UNBOUNDED, send_both);
        stall_a_sender();
        expect_urgent_to_win(object, variant);
        tear_down(object);
    }
}

static void *send_urgent_then_routine(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_send(urgent, 1));
    EXPECT_EQ(cml_send(routine, 2), CML_CLOSED);
    return NULL;
}

static void let_a_sender_come(int look)
{
    if (look > 0)
        return;
    const WaitList *senders = &((Rendezvous *)(void *)routine)->waiters[SEND];
    const uint32_t before = atomic_load(&senders->length);
    EXPECT_EQ(pthread_create(&helper, NULL, send_urgent_then_routine, NULL), 0);
    while (atomic_load(&senders->length) == before)
        usleep(100);
}

static int send_routine(void *unused)
{
    (void)unused;
    return cml_send(routine, 0);
}

static int choose_beside_stale_offer(void *unused)
{
    (void)unused;
    for (Variant variant = 0; variant < VARIANTS; variant++) {
        Hook *object = set_up(0, let_a_sender_come);
        cml_thread *sender = NULL;
        EXPECT_OK(cml_thread_start(&sender, NULL, send_routine, NULL));
        EXPECT_OK(cml_yield());
        cml_cancel(sender); /* the sender's offer stays queued until the sender runs */
        expect_urgent_to_win(object, variant);
        EXPECT_OK(cml_close(routine));
        EXPECT_EQ(pthread_join(helper, NULL), 0);
        EXPECT_OK(cml_join(sender, NULL));
        cml_release(sender);
        tear_down(object);
    }
    return CML_OK;
}

SINGLE_TEST(a_stale_offer_does_not_let_a_later_sender_pass_an_earlier_event)
{
    EXPECT_OK(cml_run(choose_beside_stale_offer, NULL, &(cml_options){.workers = 1, .seed = 1}));
}

static Ivar *obstacle;
static atomic_bool is_obstructed;

/* Holds up the chooser as it withdraws its offer from the obstacle, which comes after its offer from `urgent`. */
static void *send_both_during_withdrawal(void *unused)
{
    (void)unused;
    Locker *locker = &this_host()->locker;
    cml_lock_contend(locker, &obstacle->lock);
    atomic_store(&is_obstructed, true);
    while (!wait_list_is_empty(&((Bounded *)(void *)urgent)->waiters[RECEIVE]))
        usleep(100);
    send_both(0);
    unlock_as(locker, &obstacle->lock, RANK_SOURCE, false);
    return NULL;
}

/* The first look is the choice's scan, and the second is its enrolment. */
static void make_enrolment_fail(int look)
{
    if (look != 1)
        return;
    stall_a_sender();
    EXPECT_EQ(pthread_create(&helper, NULL, send_both_during_withdrawal, NULL), 0);
    while (!atomic_load(&is_obstructed))
        usleep(100);
}

static void back_out(Variant variant)
{
    int value = 0;
    Hook *object = set_up(CML_UNBOUNDED, make_enrolment_fail);
    cml_ivar(int) never_written = cml_ivar_new(int);
    obstacle = (Ivar *)(void *)never_written;
    const cml_choice choice = cml_choose_first(cml_on_recv(urgent, NULL), cml_on_ivar(never_written, NULL),
                                               cml_on_object(object, 0, NULL), on_routine(variant, &value));
    EXPECT_EQ(choice.index, 0);
    EXPECT_EQ(pthread_join(helper, NULL), 0);
    cml_release(never_written);
    tear_down(object);
}

SINGLE_TEST(a_choice_that_backs_out_of_its_enrolment_keeps_its_order)
{
    back_out(GENERAL);
}

SINGLE_TEST(a_choice_that_backs_out_at_a_batch_keeps_its_order)
{
    back_out(BATCH);
}
