/* C4: a stopped thread holds up nobody on an unbounded channel, and its memory follows its length. */
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

/* Stopping a pthread wherever it happens to be, as the OS may */

/* C4 holds with the C library's allocator aside, which has locks of its own. So a stop that finds the thread inside
 * malloc or free is put off until it is out again. TSan puts off every signal in that way by itself. */
static _Thread_local volatile sig_atomic_t is_in_allocator;
static _Thread_local volatile sig_atomic_t owes_a_stop;

/* The linker sends the calls here. */
void *real_malloc(size_t size) __asm__("__real_malloc");
void real_free(void *block) __asm__("__real_free");
__attribute__((used)) void *watched_malloc(size_t size) __asm__("__wrap_malloc");
__attribute__((used)) void watched_free(void *block) __asm__("__wrap_free");

/* The green threads on one OS thread share its variables, which TSan takes for a race. */
#define UNCHECKED __attribute__((no_sanitize("thread")))

static UNCHECKED void leave_allocator(void)
{
    is_in_allocator = false;
    if (owes_a_stop)
        raise(SIGUSR1);
}

UNCHECKED void *watched_malloc(size_t size)
{
    is_in_allocator = true;
    void *block = real_malloc(size);
    leave_allocator();
    return block;
}

UNCHECKED void watched_free(void *block)
{
    is_in_allocator = true;
    real_free(block);
    leave_allocator();
}

static sem_t has_stopped;
static sem_t may_continue;

static void await_semaphore(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void stop_here(int signal_number)
{
    (void)signal_number;
    owes_a_stop = is_in_allocator;
    if (owes_a_stop)
        return;
    const int saved_errno = errno;
    sem_post(&has_stopped);
    await_semaphore(&may_continue);
    errno = saved_errno;
}

static void prepare_stops(void)
{
    EXPECT_EQ(sem_init(&has_stopped, 0, 0), 0);
    EXPECT_EQ(sem_init(&may_continue, 0, 0), 0);
    EXPECT_EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_here}, NULL), 0);
}

static void stop_thread(pthread_t thread)
{
    EXPECT_EQ(pthread_kill(thread, SIGUSR1), 0);
    await_semaphore(&has_stopped);
}

static void continue_thread(void)
{
    EXPECT_EQ(sem_post(&may_continue), 0);
}

/* A perturbed build is slow, but gives biases and new segments far sooner. */
#ifdef CML_PERTURB
enum { BATCH = 100, STREAK = 200 };
#else
enum { BATCH = 2500, STREAK = 20000 };
#endif

enum { VICTIM_VALUE = -1 };

typedef struct {
    IntChan chan;
    atomic_bool done;
    atomic_long laps;
    long received;
} Victim;

static void *send_and_receive(void *arg)
{
    Victim *victim = arg;
    for (long lap = 1; !atomic_load_explicit(&victim->done, memory_order_relaxed); lap++) {
        EXPECT_OK(cml_send(victim->chan, VICTIM_VALUE));
        victim->received += cml_try_recv(victim->chan, NULL) == CML_OK;
        atomic_store_explicit(&victim->laps, lap, memory_order_relaxed);
    }
    return NULL;
}

/* Passes a batch through the channel, and gives how many values came out. A stopped receiver may have claimed one. */
static long pass_batch(IntChan chan)
{
    for (int value = 0; value < BATCH; value++)
        EXPECT_OK(cml_send(chan, value));
    long received = 0;
    int own = 0;
    int previous = -1;
    for (int value; cml_try_recv(chan, &value) == CML_OK; received++) {
        if (value != VICTIM_VALUE) {
            EXPECT(value > previous);
            previous = value;
            own++;
        }
    }
    EXPECT(own >= BATCH - 1);
    return received;
}

/* Where the stopped thread does hold up the other, the test hangs. */
SINGLE_TEST(c4_a_sender_or_receiver_stopped_half_way_holds_up_nobody)
{
    enum { STOPS = 400 };
    prepare_stops();
    Victim victim = {.chan = int_chan(CML_UNBOUNDED)};
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, send_and_receive, &victim), 0);
    long received = 0;
    long laps = 0;
    for (int stop = 0; stop < STOPS; stop++) {
        /* Every other time the victim first has a long streak. */
        const long goal = laps + (stop % 2 == 0 ? STREAK : 2);
        while (victim.laps < goal)
            usleep(20);
        stop_thread(thread);
        received += pass_batch(victim.chan);
        laps = victim.laps;
        continue_thread();
    }
    victim.done = true;
    EXPECT_EQ(pthread_join(thread, NULL), 0);
    while (cml_try_recv(victim.chan, NULL) == CML_OK)
        received++;
    EXPECT_EQ(received + victim.received, victim.laps + (long)STOPS * BATCH);
    cml_release(victim.chan);
}

#if !UNDER_TSAN /* which keeps a signal from a thread that sleeps on a futex */
static int receive_until_closed(void *arg)
{
    Victim *victim = arg;
    for (Form form = 0;; form = (form + 1) % PATIENT_FORM_COUNT) {
        Transfer receive = receiving(victim->chan, form);
        CML_TRY(transfer_attempt(&receive));
        victim->received++;
    }
}

static void *run_receiver(void *victim)
{
    EXPECT_EQ(receive_until_closed(victim), CML_CLOSED);
    return NULL;
}

/* The receiver is stopped on its way into a wait, asleep in it, or on its way out. */
SINGLE_TEST(c4_a_blocking_receiver_stopped_half_way_holds_up_nobody)
{
    enum { STOPS = 300 };
    prepare_stops();
    Victim victim = {.chan = int_chan(CML_UNBOUNDED)};
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, run_receiver, &victim), 0);
    long received = 0;
    for (int stop = 0; stop < STOPS; stop++) {
        EXPECT_OK(cml_send(victim.chan, VICTIM_VALUE));
        spin_for(CML_US(stop % 60));
        stop_thread(thread);
        received += pass_batch(victim.chan);
        continue_thread();
    }
    EXPECT_OK(cml_close(victim.chan));
    EXPECT_EQ(pthread_join(thread, NULL), 0);
    EXPECT_EQ(received + victim.received, (long)STOPS * (BATCH + 1));
    cml_release(victim.chan);
}
#endif

/* Memory */

/* Fit for a single OS thread, since others map stacks and arenas. A sanitizer maps its heap beforehand. */
static int64_t memory_held(void)
{
    return process_mapped_bytes() + (UNDER_SANITIZER ? process_heap_bytes() : 0);
}

#ifndef CML_PERTURB /* whose segments stay tiny on purpose */
SINGLE_TEST(c4_memory_follows_the_length_up_and_down)
{
    enum { LENGTH = 3000000, PAYLOAD = LENGTH * sizeof(int) };
    IntChan chan = int_chan(CML_UNBOUNDED);
    const int64_t empty = memory_held();
    for (int round = 0; round < 2; round++) {
        for (int value = 0; value < LENGTH; value++)
            EXPECT_OK(cml_send(chan, value));
        const int64_t full = memory_held() - empty;
        EXPECT(full >= PAYLOAD && full <= 8 * PAYLOAD);
        expect_values(chan, 0, LENGTH / 2);
        EXPECT(memory_held() - empty <= full / 2 + MIB(2));
        expect_values(chan, LENGTH / 2, LENGTH / 2);
        EXPECT(memory_held() - empty <= MIB(2));
    }
    cml_release(chan);
}
#endif

typedef struct {
    char bytes[128];
} Record;

static int circulate(void *arg)
{
    cml_chan(Record) chan = arg;
    Record record = {{0}};
    for (int lap = 0; lap < 100000; lap++) {
        EXPECT_OK(cml_send(chan, record));
        EXPECT_OK(cml_recv(chan, &record));
    }
    return CML_OK;
}

/* 50 MB pass through. Safe reclamation lets each OS thread hold a little of that back. */
ANYWHERE_TEST(c4_a_short_channel_stays_small_whatever_has_passed_through)
{
    cml_chan(Record) chan = cml_chan_new(Record, CML_UNBOUNDED);
    const int64_t before = memory_in_use();
    Peer peers[4];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start(&peers[i], circulate, chan);
    for (int i = 0; i < COUNT_OF(peers); i++)
        EXPECT_OK(peer_join(&peers[i]));
    EXPECT(memory_in_use() - before <= MIB(2) + KIB(512) * test_workers());
    cml_release(chan);
}

SINGLE_TEST(c4_failed_receives_use_no_memory)
{
    IntChan chan = int_chan(CML_UNBOUNDED);
    const int64_t before = memory_held();
    for (int i = 0; i < 1000000; i++)
        expect_empty(chan);
    EXPECT_OK(cml_send(chan, 1));
    EXPECT(memory_held() - before <= MIB(1));
    expect_values(chan, 1, 1);
    cml_release(chan);
}

SINGLE_TEST(c4_a_channel_of_one_value_is_small)
{
    enum { CHANNELS = 2000 };
    static IntChan chans[CHANNELS];
    const int64_t before = process_heap_bytes();
    for (int i = 0; i < CHANNELS; i++) {
        chans[i] = int_chan(CML_UNBOUNDED);
        EXPECT_OK(cml_send(chans[i], i));
    }
    EXPECT(process_heap_bytes() - before <= CHANNELS * KIB(2));
    for (int i = 0; i < CHANNELS; i++)
        cml_release(chans[i]);
    EXPECT(process_heap_bytes() - before <= KIB(256));
}
