/* Runs one test of channels or choice on every kind of thread, at every capacity, and through every form of call. */
#ifndef TESTS_CHANNELS_H
#define TESTS_CHANNELS_H

#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* A duration that no test outlasts. */
#define AN_HOUR CML_SECONDS(3600)

/* What a test puts in an output beforehand, to see that it was left alone. */
enum { UNTOUCHED = -77 };

typedef cml_chan(int) IntChan;
typedef cml_ivar(int) IntIvar;

/* Kinds of test */

/* The body and its peers are green threads on each worker count; then plain pthreads with no run; then both kinds. */
#define ANYWHERE_TEST(name)         \
    static void name##_steps(void); \
    GREEN_TEST(name)                \
    {                               \
        name##_steps();             \
    }                               \
    SINGLE_TEST(name##_on_pthreads) \
    {                               \
        run_outside(name##_steps);  \
    }                               \
    SINGLE_TEST(name##_mixed)       \
    {                               \
        run_mixed(name##_steps);    \
    }                               \
    static void name##_steps(void)

/* The main thread of a run with one worker, where a yield lets every other ready thread run until it blocks. */
#define ONE_WORKER_TEST(name)               \
    static void name##_steps(void);         \
    SINGLE_TEST(name)                       \
    {                                       \
        harness_run_in_order(name##_steps); \
    }                                       \
    static void name##_steps(void)

/* Declares a test of the kind for each capacity. The body sees `capacity`. */
#define AT_EACH_CAPACITY(kind, name)   \
    static void name(size_t capacity); \
    AT_CAPACITY(kind, name, at_0, 0)   \
    AT_EACH_BUFFER(kind, name)

/* As AT_EACH_CAPACITY, without the rendezvous. */
#define AT_EACH_BUFFER(kind, name)                    \
    AT_EACH_BOUND(kind, name);                        \
    AT_CAPACITY(kind, name, unbounded, CML_UNBOUNDED) \
    static void name(size_t capacity)

/* As AT_EACH_CAPACITY, for the channels whose sends can block. */
#define AT_EACH_FINITE_CAPACITY(kind, name) \
    static void name(size_t capacity);      \
    AT_CAPACITY(kind, name, at_0, 0)        \
    AT_EACH_BOUND(kind, name)

#define AT_EACH_BOUND(kind, name)          \
    static void name(size_t capacity);     \
    AT_CAPACITY(kind, name, at_1, 1)       \
    AT_CAPACITY(kind, name, at_7, 7)       \
    AT_CAPACITY(kind, name, at_1024, 1024) \
    static void name(size_t capacity)

#define AT_CAPACITY(kind, name, suffix, capacity) \
    kind(name##_##suffix)                         \
    {                                             \
        name(capacity);                           \
    }

void run_outside(void (*body)(void));
void run_mixed(void (*body)(void));

/* Peers */

/* A function that runs beside the test's body, on the kind of thread that the test is about. Only the body starts
 * and joins peers. */
typedef struct {
    cml_fn *fn;
    void *arg;
    int result;
    atomic_bool started;
    atomic_bool finished;
    cml_group *group; /* a green peer's own; NULL for a pthread */
    pthread_t thread;
} Peer;

void peer_start(Peer *peer, cml_fn *fn, void *arg);

/* As peer_start, and lets fn reach its first blocking wait. That is certain on one worker and likely elsewhere, so
 * only a ONE_WORKER_TEST may depend on it for its outcome. */
void peer_start_blocked(Peer *peer, cml_fn *fn, void *arg);

/* Gives fn's result. */
int peer_join(Peer *peer);

/* Gives the other threads time to do what they can. */
void settle(void);

/* Sends and receives */

/* The ways to make one send or receive. */
typedef enum {
    FORM_CALL,
    FORM_SYNC,
    FORM_CHOICE,
    FORM_BRANCH,
    FORM_LONG_LIMIT,
    PATIENT_FORM_COUNT,
    /* These may give up, with CML_AGAIN. */
    FORM_TRY = PATIENT_FORM_COUNT,
    FORM_TRY_CHOICE,
    FORM_BRIEF_SYNC,
    FORM_BRIEF_SCOPE,
    FORM_AGAINST_ALWAYS,
    FORM_BRANCH_AGAINST_TIMER,
    FORM_COUNT,
} Form;

typedef enum { RECEIVE, SEND } Direction;

typedef struct {
    IntChan chan;
    Direction direction;
    Form form;
    int value; /* to send, or as received */
} Transfer;

Transfer sending(IntChan chan, int value, Form form);

/* Its value starts as UNTOUCHED. */
Transfer receiving(IntChan chan, Form form);

cml_event transfer_event(Transfer *transfer);

/* A cml_fn: makes the Transfer once. */
int transfer_attempt(void *transfer);

/* A cml_fn: makes the Transfer again for as long as it gives up. */
int transfer_complete(void *transfer);

IntChan int_chan(size_t capacity);

/* A channel that holds 0, 1, 2 and so on up to its capacity, which is finite. */
IntChan full_chan(size_t capacity);

/* The next value, waiting for it. */
int next_value(IntChan chan);

/* Takes first, first + 1 and so on, none of which may need a wait. */
void expect_values(IntChan chan, int first, int count);

void expect_empty(IntChan chan);

/* The resident size, which takes in stacks and mapped segments. A sanitizer inflates that, so there it is the heap's.
 */
int64_t memory_in_use(void);

/* Choices */

#define EXPECT_CHOICE(choice, expected_index, expected_result) \
    expect_choice((choice), (expected_index), (expected_result), __FILE__, __LINE__)

void expect_choice(cml_choice choice, int index, ssize_t result, const char *file, int line);

/* Takes the event if it is ready, and tells whether it was. */
bool is_ready(cml_event event);

/* A cml_fn: syncs on the cml_event. */
int sync_event(void *event);

typedef struct {
    const cml_event *events;
    size_t count;
    cml_choice outcome;
} Choosing;

#define CHOOSING(...) \
    ((Choosing){.events = (const cml_event[]){__VA_ARGS__}, .count = (size_t)COUNT_OF(((cml_event[]){__VA_ARGS__}))})

/* A cml_fn: makes the Choosing, stores its outcome and gives its result. */
int make_choice(void *choosing);

/* A branch that makes a nack and syncs on one event. */
typedef struct {
    cml_event event;
    cml_nack *nack; /* NULL until the branch starts */
    ssize_t status; /* what the sync gave, which is also the branch's result */
} Offer;

Offer offering(cml_event event);
cml_event offer_branch(Offer *offer);

/* Each checks how the branch ended, releases its nack, and leaves the Offer fit for another choice. */
#define EXPECT_OFFER(offer, status, nacked) expect_offer((offer), (status), (nacked), __FILE__, __LINE__)
#define EXPECT_WON(offer) EXPECT_OFFER(offer, CML_OK, false)
#define EXPECT_LOST(offer) EXPECT_OFFER(offer, CML_CANCELED, true)

void expect_offer(Offer *offer, ssize_t status, bool nacked, const char *file, int line);

/* A cml_fn that never waits: gives the int. */
int give_result(void *result);

/* Each count is within chance of an equal share. A fair draw fails less than once in 10^13 for each count. */
void expect_uniform(const int *counts, int length);

#endif
