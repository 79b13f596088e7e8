/* A notifier keeps a lookout's offer queued for each of its events. Whenever a source has dropped one of the offers,
 * or has refused an offer because its event may be ready, the bell rings. So no event stays ready while the bell is
 * silent. */
#include <limits.h>
#include <unistd.h>

#include "base/memory.h"
#include "choice/events.h"
#include "os/descriptors.h"
#include "os/syscalls.h"
#include "wait/lookout.h"

struct cml_notifier {
    Object object;
    Lookout lookout;
    pthread_mutex_t mutex; /* covers the enrolling and withdrawing of the offers */
    size_t count;
    cml_event *events; /* the array lies behind the offers */
    Offer offers[];
};

static bool can_be_watched(const cml_event *event)
{
    if (event->kind_ == CML_NEVER_ || event->kind_ == CML_ALWAYS_)
        return true;
    const Object *object = event->object_;
    return is_on_object(event) && object && object->kind->allows_lookouts;
}

static void withdraw_all(cml_notifier *notifier)
{
    Host *host = this_host();
    for (size_t i = 0; i < notifier->count; i++)
        offer_withdraw(host, &notifier->offers[i]);
}

/* Returns false if the event may be ready. A source whose events are always ready cannot enrol. */
static bool enrol(Host *host, Offer *offer)
{
    if (!offer->source)
        return true;
    if (!offer->source->enrol)
        return false;
    const Kind *kind = offer->object->kind;
    return (kind->enrol_lookout ? kind->enrol_lookout : offer->source->enrol)(host, offer);
}

/* Returns false as soon as an event may be ready. */
static bool enrol_all(cml_notifier *notifier)
{
    Host *host = this_host();
    for (size_t i = 0; i < notifier->count; i++)
        if (!enrol(host, &notifier->offers[i]))
            return false;
    return true;
}

static void rearm(cml_notifier *notifier)
{
    pthread_mutex_lock(&notifier->mutex);
    withdraw_all(notifier);
    if (atomic_exchange(&notifier->lookout.is_ringing, false))
        bell_silence(notifier->lookout.bell);
    perturb();
    if (!enrol_all(notifier))
        cml_lookout_ring(&notifier->lookout);
    pthread_mutex_unlock(&notifier->mutex);
}

static void *take_object(void *arg)
{
    cml_notifier *notifier = arg;
    void *object = NULL;
    while (!object && notifier->count > 0)
        object = notifier->offers[--notifier->count].object;
    return object;
}

static void destroy(Object *object)
{
    cml_notifier *notifier = (cml_notifier *)object;
    withdraw_all(notifier);
    close(notifier->lookout.bell);
    pthread_mutex_destroy(&notifier->mutex);
    cml_drop_each(notifier, cml_release_raw, take_object, memory_free);
}

static const Kind notifier_kind = {.destroy = destroy};

int cml_notifier_new(cml_notifier **out, const cml_event *events, size_t count)
{
    if (out)
        *out = NULL;
    if (!out || count > INT_MAX || (!events && count > 0))
        return -EINVAL;
    for (size_t i = 0; i < count; i++)
        if (!can_be_watched(&events[i]))
            return -EINVAL;
    cml_notifier *notifier = memory_new(sizeof *notifier, count, sizeof(Offer) + sizeof(cml_event));
    const int bell = notifier ? cml_fd_bell() : -ENOMEM;
    if (bell < 0) {
        memory_free(notifier);
        return bell;
    }
    object_init(&notifier->object, &notifier_kind, "a notifier");
    notifier->lookout = (Lookout){.thread.task.kind = TASK_LOOKOUT, .bell = bell};
    lock_init(&this_host()->locker, &notifier->lookout.thread.lock);
    pthread_mutex_init(&notifier->mutex, NULL);
    notifier->count = count;
    notifier->events = (cml_event *)(void *)(notifier->offers + count);
    for (size_t i = 0; i < count; i++) {
        const cml_event *event = &events[i];
        notifier->events[i] = *event;
        offer_init(&notifier->offers[i], &notifier->lookout.thread, source_of(event), cml_retain_raw(event->object_),
                   event->data_);
    }
    rearm(notifier);
    *out = notifier;
    return CML_OK;
}

int cml_notifier_fd(cml_notifier *notifier)
{
    return notifier ? notifier->lookout.bell : -EINVAL;
}

cml_choice cml_notifier_try(cml_notifier *notifier)
{
    if (!notifier)
        return (cml_choice){-1, -EINVAL};
    const cml_choice choice = cml_try_choose_n(notifier->events, notifier->count);
    if (choice.index < 0 && choice.result == CML_AGAIN && atomic_load(&notifier->lookout.is_ringing))
        rearm(notifier);
    return choice;
}
