/* The events of a user's object.
 *
 * The user says only whether a request is ready, and how to grant the request. The steps of wait/offer.h are all made
 * here: a request is granted after its thread has been claimed, under the lock under which it was found ready. Whoever
 * changes the object serves the waiters before unlocking, so no queued request is ever ready while the lock is free. */
#include "base/memory.h"
#include "extend/confine.h"
#include "extend/extension.h"
#include "thread/custodian.h"
#include "wait/wait_list.h"

/* The offers that make one request. The offers share an answer, so a crowd of waiters costs one call of is_ready. */
typedef struct RequestQueue {
    List link;
    int64_t request;
    WaitList waiters; /* the object's mutex stands in for its lock */
} RequestQueue;

/* One use of an object under its lock. */
typedef struct {
    Host *host;
    void *object;
    int64_t request;
    void *data;
    int (*update)(void *object, void *data); /* for cml_object_update */
    bool is_ready;                           /* the answer for `request` */
    List woken;
    Extension *first_postponed, *last_postponed; /* the objects to close after the unlock */
} Visit;

/* The functions from here to cml_extension_postpone_close work under the lock. */

static RequestQueue *queue_for(Extension *extension, int64_t request)
{
    LIST_FOR_EACH (link, &extension->queues)
        if (CONTAINER_OF(link, RequestQueue, link)->request == request)
            return CONTAINER_OF(link, RequestQueue, link);
    RequestQueue *queue = extension->spare ? extension->spare : memory_new(sizeof *queue, 0, 0);
    if (!queue)
        return NULL;
    extension->spare = NULL;
    queue->request = request;
    wait_list_init(&queue->waiters, NULL);
    list_append(&extension->queues, &queue->link);
    extension->queue_count++;
    return queue;
}

static void retire_if_empty(Extension *extension, RequestQueue *queue)
{
    if (!wait_list_is_empty(&queue->waiters))
        return;
    list_remove(&queue->link);
    extension->queue_count--;
    memory_free(extension->spare);
    extension->spare = queue;
}

/* Grants the queue's requests for as long as they are ready. Returns true if any was granted. */
static bool serve_queue(Visit *visit, RequestQueue *queue)
{
    const cml_object_type *type = &extension_of(visit->object)->type;
    bool has_granted = false;
    Offer *offer = NULL;
    while (!wait_list_is_empty(&queue->waiters) && type->is_ready(visit->object, queue->request) &&
           (offer = wait_list_claim_first(visit->host, &queue->waiters))) {
        offer_retain_object(offer);
        offer_commit_to(&visit->woken, offer, type->commit(visit->object, queue->request, offer->data));
        has_granted = true;
    }
    return has_granted;
}

/* A grant may make any other request ready, so the loop goes round until every queue has been asked in vain. The queues
 * rotate, so the queue that was served last is asked last at the next change. */
static void serve_waiters(Visit *visit)
{
    Extension *extension = extension_of(visit->object);
    for (size_t asked_in_vain = 0; asked_in_vain < extension->queue_count;) {
        RequestQueue *queue = CONTAINER_OF(list_pop(&extension->queues), RequestQueue, link);
        list_append(&extension->queues, &queue->link);
        if (serve_queue(visit, queue))
            asked_in_vain = 0;
        else if (!wait_list_is_empty(&queue->waiters))
            asked_in_vain++;
        retire_if_empty(extension, queue);
    }
}

/* The next four functions are the jobs of visit_object. */

static int ask(void *arg)
{
    Visit *visit = arg;
    const Extension *extension = extension_of(visit->object);
    visit->is_ready = extension->is_closed || extension->type.is_ready(visit->object, visit->request);
    return CML_OK;
}

static int grant(void *arg)
{
    Visit *visit = arg;
    const Extension *extension = extension_of(visit->object);
    if (!extension->type.is_ready(visit->object, visit->request)) {
        visit->is_ready = extension->is_closed;
        return CML_CLOSED;
    }
    visit->is_ready = true;
    const int result = extension->type.commit(visit->object, visit->request, visit->data);
    serve_waiters(visit);
    return result;
}

static int change(void *arg)
{
    Visit *visit = arg;
    const int result = visit->update(visit->object, visit->data);
    serve_waiters(visit);
    return result;
}

static int seal(void *arg)
{
    Visit *visit = arg;
    Extension *extension = extension_of(visit->object);
    extension->is_closed = true;
    for (List *link = extension->queues.next; link != &extension->queues;) {
        RequestQueue *queue = CONTAINER_OF(link, RequestQueue, link);
        link = link->next;
        wait_list_commit_all(visit->host, &queue->waiters, CML_CLOSED, &visit->woken);
        retire_if_empty(extension, queue);
    }
    return CML_OK;
}

bool cml_extension_postpone_close(void *object, cml_custodian *owner)
{
    const Host *host = host_if_any();
    Extension *extension = extension_of(object);
    if (!holds_object_lock(host) || !extension->type.close)
        return false;
    cml_custodian *nobody = NULL;
    if (atomic_compare_exchange_strong(&extension->postponed_by, &nobody, owner)) {
        Visit *visit = cml_arg_under_lock(host->current);
        *(visit->last_postponed ? &visit->last_postponed->next_postponed : &visit->first_postponed) = extension;
        visit->last_postponed = extension;
        cml_custodian_share(owner);
    }
    return true;
}

/* Runs confined, like the rest of the shutdown, since the caller may be in the middle of a choice. Every close comes
 * before the first release, as in any shutdown. */
static int close_postponed(void *first)
{
    for (Extension *extension = first; extension; extension = extension->next_postponed) {
        Object *object = (Object *)(extension + 1);
        object->kind->shut_down(object);
    }
    for (Extension *extension = first; extension;) {
        cml_custodian *owner = load_relaxed(&extension->postponed_by);
        extension = extension->next_postponed;
        cml_custodian_leave(owner);
    }
    return CML_OK;
}

/* Runs the job, confined and under the object's lock, and returns the job's result. The object may be gone as soon as
 * it is unlocked (C7). */
static int visit_object(Visit *visit, cml_fn *job)
{
    if (holds_object_lock(visit->host)) {
        visit->is_ready = true; /* an event that would fail is ready (E1) */
        return -EDEADLK;
    }
    pthread_mutex_t *mutex = &extension_of(visit->object)->mutex;
    list_init(&visit->woken);
    perturb();
    pthread_mutex_lock(mutex);
    const int result = cml_call_confined(visit->host, CONFINED_UNDER_LOCK, job, visit);
    pthread_mutex_unlock(mutex);
    wake_all(visit->host, &visit->woken);
    if (unlikely(visit->first_postponed))
        (void)cml_call_confined(visit->host, CONFINED, close_postponed, visit->first_postponed);
    return result;
}

static bool peek(Host *host, const cml_event *event)
{
    Visit visit = {.host = host, .object = event->object_, .request = event->amount_};
    (void)visit_object(&visit, ask);
    return visit.is_ready;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    Visit visit = {.host = host, .object = event->object_, .request = event->amount_, .data = event->data_};
    const int result = visit_object(&visit, grant);
    return visit.is_ready ? result : NOT_READY;
}

/* A job of visit_object. The visit's data is the offer. */
static int queue_unless_ready(void *arg)
{
    Visit *visit = arg;
    (void)ask(visit);
    if (visit->is_ready)
        return CML_OK;
    RequestQueue *queue = queue_for(extension_of(visit->object), visit->request);
    if (!queue)
        return -ENOMEM;
    wait_list_add(&queue->waiters, visit->data);
    return CML_OK;
}

static bool enrol(Host *host, Offer *offer)
{
    Visit visit = {.host = host, .object = offer->object, .request = offer->amount, .data = offer};
    if (visit_object(&visit, queue_unless_ready) == -ENOMEM)
        offer_fail(host, offer, -ENOMEM);
    return !visit.is_ready;
}

static void withdraw(Host *host, Offer *offer)
{
    (void)host;
    Extension *extension = extension_of(offer->object);
    pthread_mutex_lock(&extension->mutex);
    if (load_relaxed(&offer->queued)) {
        wait_list_remove(offer->list, offer);
        retire_if_empty(extension, CONTAINER_OF(offer->list, RequestQueue, waiters));
    }
    pthread_mutex_unlock(&extension->mutex);
}

const Source cml_requesting = {peek, attempt, enrol, withdraw, .purpose = "on"};

void cml_extension_seal(void *object)
{
    (void)visit_object(&(Visit){.host = this_host(), .object = object}, seal);
}

int cml_object_update_raw(void *object, int (*fn)(void *object, void *arg), void *arg)
{
    if (!object || !fn)
        return -EINVAL;
    return visit_object(&(Visit){.host = this_host(), .object = object, .data = arg, .update = fn}, change);
}

cml_event cml_on_object_raw(void *object, int64_t request, void *data)
{
    return object && extension_of(object)->type.is_ready ? cml_event_(CML_TAKE_, object, data, request)
                                                         : invalid_event();
}
