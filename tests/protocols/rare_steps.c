/* Steps of the protocols that chance almost never reaches. These tests use the library's own headers to stop an OS
 * thread at such a step, or to rig a draw. */
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel/rendezvous.h"
#include "channel/unbounded/unbounded.h"
#include "support/harness.h"
#include "support/process.h"

typedef cml_chan(int) IntChan;

static pthread_t start_pthread(void *(*fn)(void *), void *arg)
{
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, fn, arg), 0);
    return thread;
}

static void run_on_pthread(void *(*fn)(void *), void *arg)
{
    EXPECT_EQ(pthread_join(start_pthread(fn, arg), NULL), 0);
}

/* The rendezvous draw */

static int send_until_closed(void *chan)
{
    for (;;)
        CML_TRY(cml_send((IntChan)chan, 0));
}

static bool would_draw_first(Random random)
{
    return random_below(&random, DRAWN_FROM) == 0;
}

static int draw_against_first(cml_group *group, void *arg)
{
    IntChan chan = arg;
    EXPECT_OK(cml_group_spawn(group, send_one, chan));
    EXPECT_OK(cml_yield());
    for (int i = 0; i < DRAWN_FROM; i++)
        EXPECT_OK(cml_group_spawn(group, send_until_closed, chan));
    int passes = -1;
    for (int value = 0; value == 0 && passes <= 64; passes++) {
        EXPECT_OK(cml_yield());
        Random *random = &this_host()->random;
        while (would_draw_first(*random))
            (void)random_below(random, DRAWN_FROM);
        EXPECT_OK(cml_recv(chan, &value));
    }
    EXPECT_EQ(passes, 64);
    return cml_close(chan);
}

static int draw_in_group(void *chan)
{
    return cml_with_group(CML_TOGETHER, draw_against_first, chan);
}

SINGLE_TEST(c3_a_first_waiter_that_loses_every_draw_is_served_after_64)
{
    IntChan chan = cml_chan_new(int, 0);
    EXPECT_OK(cml_run(draw_in_group, chan, &(cml_options){.workers = 1, .seed = 1}));
    cml_release(chan);
}

/* Biased tickets */

enum { FIRST_TICKET = 5 };

static void bias(Host *host, Tickets *tickets)
{
    cml_tickets_init(tickets, FIRST_TICKET);
    atomic_store(&tickets->holder, host);
    atomic_store(&tickets->owner, host);
    atomic_store(&tickets->next, TICKETS_BIASED);
}

static uint64_t rival_ticket;

static void *take_ticket(void *tickets)
{
    rival_ticket = cml_tickets_take(this_host(), tickets);
    return NULL;
}

SINGLE_TEST(c1_a_holder_that_loses_its_bias_half_way_keeps_only_a_ticket_that_nobody_else_has)
{
    Host *host = this_host();
    Tickets tickets;

    /* The rival comes before the holder's first step. */
    bias(host, &tickets);
    run_on_pthread(take_ticket, &tickets);
    EXPECT_EQ(rival_ticket, FIRST_TICKET);
    EXPECT(!tickets_take_own(host, &tickets, FIRST_TICKET));
    EXPECT(!cml_tickets_confirm(host, &tickets, FIRST_TICKET));

    /* The rival comes between the holder's steps. */
    bias(host, &tickets);
    atomic_store(&tickets.own, FIRST_TICKET + 1);
    run_on_pthread(take_ticket, &tickets);
    EXPECT_EQ(rival_ticket, FIRST_TICKET + 1);
    EXPECT(cml_tickets_confirm(host, &tickets, FIRST_TICKET));

    /* The rival has read the old count, and has yet to propose it. The holder's proposal must stand. */
    bias(host, &tickets);
    atomic_store(&tickets.owner, NULL);
    EXPECT(!tickets_take_own(host, &tickets, FIRST_TICKET));
    EXPECT(cml_tickets_confirm(host, &tickets, FIRST_TICKET));
    EXPECT_EQ(atomic_load(&tickets.settled), FIRST_TICKET + 1);
}

/* Heavy fences. No test can see a missing fence at work, so these count the system calls. */

enum { MEMBARRIER_EXPEDITED = 1 << 3 };

static atomic_int heavy_fences;

long real_syscall(long number, ...) __asm__("__real_syscall");
long counting_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("__wrap_syscall");

__attribute__((used)) long counting_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_membarrier && (int)a == MEMBARRIER_EXPEDITED)
        heavy_fences++;
    return real_syscall(number, a, b, c, d, e, f);
}

/* The caller sleeps outside the library meanwhile, so the step cannot know that the caller is not running. */
static void expect_heavy_fence(void *(*step)(void *), void *arg)
{
    heavy_fences = 0;
    run_on_pthread(step, arg);
    EXPECT_EQ(heavy_fences > 0, cml_fences_are_asymmetric);
}

static void *take_lock(void *biased)
{
    Locker *locker = &this_host()->locker;
    lock(locker, biased, RANK_SOURCE);
    unlock(locker, biased, RANK_SOURCE);
    return NULL;
}

static void *break_cell(void *queue)
{
    EXPECT(!cml_segments_take(this_host(), queue, NULL, sizeof(int), true));
    return NULL;
}

static void count_free(void *block)
{
    EXPECT_EQ(heavy_fences > 0, cml_fences_are_asymmetric);
    ((Retirable *)block)->bytes = 0;
}

static void *retire_block(void *block)
{
    cml_hazard_retire(&this_host()->hazard, block);
    return NULL;
}

SINGLE_TEST(each_rare_side_makes_the_membarrier_call)
{
    Host *host = this_host();
    Lock biased;
    lock_init(&host->locker, &biased);
    expect_heavy_fence(take_lock, &biased);

    Tickets tickets;
    bias(host, &tickets);
    expect_heavy_fence(take_ticket, &tickets);

    Segments queue;
    EXPECT(cml_segments_init(host, &queue, sizeof(int)));
    (void)cml_segments_reserve(host, &queue);
    hazard_clear(&host->hazard);
    expect_heavy_fence(break_cell, &queue);
    cml_segments_destroy(&queue);

    Retirable block = {.bytes = 1, .free = count_free};
    Retirable *_Atomic link = &block;
    (void)hazard_protect(&host->hazard, 0, &link);
    hazard_clear(&host->hazard);
    expect_heavy_fence(retire_block, &block);
    EXPECT_EQ(block.bytes, 0);
}

SINGLE_TEST(c4_a_stream_of_values_frees_its_segments_without_heavy_fences)
{
    typedef struct {
        char bytes[1024];
    } Value;
    static Value value;
    cml_chan(Value) chan = cml_chan_new(Value, CML_UNBOUNDED);
    heavy_fences = 0;
    for (int i = 0; i < 10000; i++) {
        EXPECT_OK(cml_send(chan, value));
        EXPECT_OK(cml_recv(chan, &value));
    }
    EXPECT_EQ(heavy_fences, 0);
    cml_release(chan);
}

/* A choice in order, beside a thread that the OS has stopped inside an unbounded channel's lock */

typedef struct {
    IntChan results;
    cml_ivar(int) finished;
} Job;

static void *choose_result_first(void *arg)
{
    const Job *job = arg;
    EXPECT_EQ(cml_choose_first(cml_on_recv(job->results, NULL), cml_on_ivar(job->finished, NULL)).index, 0);
    return NULL;
}

static void *send_and_finish(void *arg)
{
    const Job *job = arg;
    EXPECT_OK(cml_send(job->results, 1));
    cml_ivar_put(job->finished, 1);
    return NULL;
}

SINGLE_TEST(a_stalled_lock_holder_does_not_make_a_choice_in_order_miss_an_earlier_send)
{
    Job job = {cml_chan_new(int, CML_UNBOUNDED), cml_ivar_new(int)};
    Unbounded *channel = (Unbounded *)(void *)job.results;
    Locker *locker = &this_host()->locker;
    const pthread_t chooser = start_pthread(choose_result_first, &job);
    while (!(atomic_load(&channel->state) & QUEUED))
        usleep(100);
    lock(locker, &channel->lock, RANK_SOURCE);
    const pthread_t sender = start_pthread(send_and_finish, &job);
    while (atomic_load(&channel->requests) == 0)
        usleep(100);
    usleep(20000);
    unlock(locker, &channel->lock, RANK_SOURCE);
    EXPECT_EQ(pthread_join(sender, NULL), 0);
    EXPECT_EQ(pthread_join(chooser, NULL), 0);
    cml_release(job.results);
    cml_release(job.finished);
}
