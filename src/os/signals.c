#include "os/signals.h"

#include <errno.h>

#include "base/spin.h"
#include "os/fork.h"

/* ThreadSanitizer holds a signal back until its OS thread next calls libc, and a sleeping worker may never do so. The
 * sanitizer does not intercept glibc's other name for sigaction, and the listeners need nothing from the sanitizer. */
#ifdef CML_SANITIZE_THREAD
int __sigaction(int number, const struct sigaction *action, struct sigaction *former);
#define set_action __sigaction
#else
#define set_action sigaction
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the next three, but the handler reads the list */
static SignalListener *_Atomic listeners;
static uint64_t caught; /* the signals that have an entry in former_actions */
static struct sigaction former_actions[LAST_SIGNAL + 1];

static _Atomic unsigned handlers_running; /* a listener that has left the list is unused once this count has been 0 */

static void handle(int number)
{
    const int saved = errno;
    bool is_witnessed = false;
    bool is_taken = false;
    atomic_fetch_add(&handlers_running, 1);
    for (SignalListener *listener = atomic_load(&listeners); listener; listener = atomic_load(&listener->next)) {
        if (listener->wanted & signal_bit(number)) {
            listener->hear(listener, number);
            is_witnessed |= listener->is_witness;
            is_taken |= !listener->is_witness;
        }
    }
    atomic_fetch_sub(&handlers_running, 1);
    if (is_witnessed && !is_taken) {
        set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        (void)raise(number);
    }
    errno = saved;
}

/* Returns whether some listener needs the library's handler in place of the program's action. */
static bool is_needed(int number, const struct sigaction *programs_action)
{
    for (const SignalListener *listener = atomic_load(&listeners); listener; listener = atomic_load(&listener->next))
        if (listener->wanted & signal_bit(number) && (!listener->is_witness || programs_action->sa_handler == SIG_DFL))
            return true;
    return false;
}

static int catch_if_needed(int number)
{
    struct sigaction present;
    if (set_action(number, NULL, &present) != 0)
        return -errno;
    if (present.sa_handler != handle) {
        if (!is_needed(number, &present))
            return 0;
        former_actions[number] = present;
    }
    caught |= signal_bit(number);
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return set_action(number, &action, NULL) == 0 ? 0 : -errno;
}

/* An action that the program has installed over the library's handler stays. */
static void restore_unneeded_actions(void)
{
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        if (!(caught & signal_bit(number)) || is_needed(number, &former_actions[number]))
            continue;
        struct sigaction present;
        if (set_action(number, NULL, &present) == 0 && present.sa_handler == handle)
            set_action(number, &former_actions[number], NULL);
        caught &= ~signal_bit(number);
    }
}

/* The listeners serve the parent's threads, and would swallow the signals that are meant to end the child. */
IN_FORKED_CHILD(forget_listeners)
{
    pthread_mutex_init(&mutex, NULL);
    atomic_store(&handlers_running, 0);
    atomic_store(&listeners, NULL);
    restore_unneeded_actions();
}

int cml_signal_listen(SignalListener *listener)
{
    pthread_mutex_lock(&mutex);
    atomic_store(&listener->next, atomic_load(&listeners));
    atomic_store(&listeners, listener);
    int status = 0;
    for (int number = 1; number <= LAST_SIGNAL && status == 0; number++)
        if (listener->wanted & signal_bit(number))
            status = catch_if_needed(number);
    pthread_mutex_unlock(&mutex);
    if (status != 0)
        cml_signal_unlisten(listener);
    return status;
}

void cml_signal_unlisten(SignalListener *listener)
{
    pthread_mutex_lock(&mutex);
    SignalListener *_Atomic *link = &listeners;
    while (atomic_load(link) && atomic_load(link) != listener)
        link = &atomic_load(link)->next;
    if (atomic_load(link)) {
        atomic_store(link, atomic_load(&listener->next));
        restore_unneeded_actions();
        for (unsigned round = 0; atomic_load(&handlers_running) > 0; round++)
            spin_back_off(round);
    }
    pthread_mutex_unlock(&mutex);
}
