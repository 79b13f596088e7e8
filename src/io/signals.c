/* A subscription's listener notes each signal, and rings a bell. A signalfd would need the signal blocked on
 * every OS thread, and the library does not make all OS threads. */
#include "os/signals.h"
#include "base/memory.h"
#include "os/descriptors.h"
#include "os/syscalls.h"
#include "reactor/operation.h"

struct cml_signals {
    Object object;
    cml_io *bell;
    SignalListener listener;
    _Atomic uint64_t pending; /* a bit is set before the bell rings */
    _Atomic int latest;       /* the next search starts after this signal, so that a storm hides no other signal */
};

static void note_signal(SignalListener *listener, int number)
{
    cml_signals *signals = CONTAINER_OF(listener, cml_signals, listener);
    if (!(atomic_fetch_or(&signals->pending, signal_bit(number)) & signal_bit(number)))
        bell_ring(signals->bell->fd);
}

static int close_signals(Object *object)
{
    cml_signals *signals = (cml_signals *)object;
    cml_signal_unlisten(&signals->listener);
    return cml_close(signals->bell);
}

static void shut_down(void *object)
{
    close_signals(object);
}

static void destroy(Object *object)
{
    cml_signals *signals = (cml_signals *)object;
    cml_signal_unlisten(&signals->listener);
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
        wanted |= signal_bit(numbers[i]);
    }
    cml_signals *signals = memory_new(sizeof *signals, 0, 0);
    if (!signals)
        return -ENOMEM;
    memory_zero(signals, sizeof *signals);
    object_init(&signals->object, &signals_kind, "a subscription to signals");
    signals->listener = (SignalListener){.wanted = wanted, .hear = note_signal};
    int status = cml_io_wrap(&signals->bell, cml_fd_bell(), (Traits){0});
    if (status == CML_OK)
        status = cml_signal_listen(&signals->listener);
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
        const uint64_t bit = signal_bit(number);
        if (atomic_load(&signals->pending) & bit && atomic_fetch_and(&signals->pending, ~bit) & bit) {
            store_relaxed(&signals->latest, number);
            /* The ring of another signal may have been silenced before the reactor heard it. */
            cml_gate_open(&bell->readiness->gates[READING]);
            return number;
        }
    }
    return -EAGAIN;
}

static const Operation taking = {PLAIN_OPERATION("for a signal on", READING), .call = take_signal};

cml_event cml_on_signal(cml_signals *signals)
{
    return signals ? source_event(&taking.gated.source, signals->bell, signals, 0) : invalid_event();
}

int cml_signal_wait(cml_signals *signals)
{
    return (int)cml_sync(cml_on_signal(signals));
}
