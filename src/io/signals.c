/* A handler notes each signal in the subscriptions, and rings their bells. A signalfd would need the signal blocked on
 * every OS thread, and the library does not make them all. */
#include "os/signals.h"
#include "base/memory.h"
#include "base/spin.h"
#include "os/descriptors.h"
#include "os/fork.h"
#include "os/syscalls.h"
#include "reactor/operation.h"

struct cml_signals {
    Object object;
    cml_io *bell;
    uint64_t wanted;           /* constant while it is on the list */
    _Atomic uint64_t pending;  /* a bit is set before the bell rings */
    _Atomic int latest;        /* the next search starts after it, so that a storm hides no other signal */
    cml_signals *_Atomic next; /* the mutex covers writes */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the next three, but the handler reads the list */
static cml_signals *_Atomic subscriptions;
static uint64_t caught;
static struct sigaction former_actions[LAST_SIGNAL + 1];
static _Atomic unsigned handlers_running; /* a subscription that has left the list is free once this has been 0 */

/* ThreadSanitizer holds a signal back until its OS thread next calls libc, and a sleeping worker may never do so. It
 * does not see glibc's other name for the call, and the handler needs nothing from it. */
#ifdef CML_SANITIZE_THREAD
int __sigaction(int number, const struct sigaction *action, struct sigaction *former);
#define set_action __sigaction
#else
#define set_action sigaction
#endif

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static void handle(int number)
{
    const int saved = errno;
    atomic_fetch_add(&handlers_running, 1);
    for (cml_signals *signals = atomic_load(&subscriptions); signals; signals = atomic_load(&signals->next))
        if (signals->wanted & bit_of(number) && !(atomic_fetch_or(&signals->pending, bit_of(number)) & bit_of(number)))
            bell_ring(signals->bell->fd);
    atomic_fetch_sub(&handlers_running, 1);
    errno = saved;
}

/* Under the mutex: catches just the signals that somebody wants. */
static int update_actions(void)
{
    uint64_t wanted = 0;
    for (const cml_signals *signals = atomic_load(&subscriptions); signals; signals = atomic_load(&signals->next))
        wanted |= signals->wanted;
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        if (!((wanted ^ caught) & bit_of(number)))
            continue;
        struct sigaction *former = &former_actions[number];
        CML_TRY(
            or_errno(wanted & bit_of(number) ? set_action(number, &action, former) : set_action(number, former, NULL)));
        caught ^= bit_of(number);
    }
    return CML_OK;
}

/* The child shares the bells with its parent, and would swallow the signals that are meant to end it. */
IN_FORKED_CHILD(forget_subscriptions)
{
    pthread_mutex_init(&mutex, NULL);
    atomic_store(&handlers_running, 0);
    atomic_store(&subscriptions, NULL);
    (void)update_actions();
}

static int subscribe(cml_signals *signals)
{
    pthread_mutex_lock(&mutex);
    atomic_store(&signals->next, atomic_load(&subscriptions));
    atomic_store(&subscriptions, signals);
    const int status = update_actions();
    pthread_mutex_unlock(&mutex);
    return status;
}

static void unsubscribe(cml_signals *signals)
{
    pthread_mutex_lock(&mutex);
    cml_signals *_Atomic *link = &subscriptions;
    while (atomic_load(link) && atomic_load(link) != signals)
        link = &atomic_load(link)->next;
    if (atomic_load(link)) {
        atomic_store(link, atomic_load(&signals->next));
        (void)update_actions();
        for (unsigned round = 0; atomic_load(&handlers_running) > 0; round++)
            spin_back_off(round);
    }
    pthread_mutex_unlock(&mutex);
}

static int close_signals(Object *object)
{
    cml_signals *signals = (cml_signals *)object;
    unsubscribe(signals);
    return cml_close(signals->bell);
}

static void shut_down(void *object)
{
    close_signals(object);
}

static void destroy(Object *object)
{
    cml_signals *signals = (cml_signals *)object;
    unsubscribe(signals);
    cml_release(signals->bell);
    memory_free(signals);
}

static const Kind signals_kind = {.close = close_signals, .destroy = destroy, .shut_down = shut_down};

int cml_signals_open(cml_signals **out, const int *numbers, size_t count)
{
    if (!out || !numbers || count == 0)
        return -EINVAL;
    uint64_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        if (!can_catch(numbers[i]))
            return -EINVAL;
        wanted |= bit_of(numbers[i]);
    }
    cml_signals *signals = memory_new(sizeof *signals, 0, 0);
    if (!signals)
        return -ENOMEM;
    memory_zero(signals, sizeof *signals);
    object_init(&signals->object, &signals_kind, "a subscription to signals");
    signals->wanted = wanted;
    int status = cml_io_wrap(&signals->bell, cml_fd_bell(), (Traits){0});
    if (status == CML_OK)
        status = subscribe(signals);
    if (status == CML_OK)
        *out = signals;
    else
        destroy(&signals->object);
    return status;
}

static ssize_t take_signal(cml_io *bell, const cml_event *event)
{
    cml_signals *signals = event->data_;
    bell_silence(bell->fd);
    int number = load_relaxed(&signals->latest);
    for (int tries = 0; tries < LAST_SIGNAL; tries++) {
        number = number % LAST_SIGNAL + 1;
        const uint64_t bit = bit_of(number);
        if (atomic_load(&signals->pending) & bit && atomic_fetch_and(&signals->pending, ~bit) & bit) {
            store_relaxed(&signals->latest, number);
            /* The ring of another signal may have been silenced before the reactor heard it. */
            cml_gate_open(&bell->readiness->gates[READING]);
            return number;
        }
    }
    return -EAGAIN;
}

static const Operation taking = {OPERATION_SOURCE("for a signal on"), READING, .call = take_signal};

cml_event cml_on_signal(cml_signals *signals)
{
    return signals ? source_event(&taking.source, signals->bell, signals, 0) : invalid_event();
}

int cml_signal_wait(cml_signals *signals)
{
    return (int)cml_sync(cml_on_signal(signals));
}
