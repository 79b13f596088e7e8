#include "thread/handle.h"

#include "base/memory.h"
#include "message/plain.h"

int cml_handle_run(void *arg)
{
    cml_thread *handle = arg;
    Host *host = this_host();
    Thread *self = host->current;
    self->life.handle = handle;
    lock(&host->locker, &handle->lock, RANK_SOURCE);
    handle->thread = self;
    handle->scope = self->wait.strand.scope;
    if (unlikely(handle->is_canceled))
        cml_scope_cancel_own(host, handle->scope);
    unlock(&host->locker, &handle->lock, RANK_SOURCE);
    return handle->fn(handle->arg);
}

static void read_result(const cml_thread *handle, int *out)
{
    if (out)
        *out = handle->result;
}

void cml_handle_finish(Host *host, cml_thread *handle, int result)
{
    List woken;
    list_init(&woken);
    race_release(handle);
    lock(&host->locker, &handle->lock, RANK_SOURCE);
    handle->thread = NULL;
    handle->result = result;
    store_release(&handle->has_ended, true);
    perturb();
    for (Offer *joiner = NULL; (joiner = wait_list_claim_first(host, &handle->joiners));) {
        read_result(handle, joiner->data);
        offer_commit_to(&woken, joiner, CML_OK);
    }
    unlock(&host->locker, &handle->lock, RANK_SOURCE);
    object_release(&handle->object);
    wake_all(host, &woken);
}

void cml_cancel(cml_thread *thread)
{
    if (!thread)
        return;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    lock(&host->locker, &thread->lock, RANK_SOURCE);
    thread->is_canceled = true;
    if (thread->thread)
        cml_scope_cancel(host, thread->thread, thread->scope, &woken);
    unlock(&host->locker, &thread->lock, RANK_SOURCE);
    wake_all(host, &woken);
}

static bool peek(Host *host, const cml_event *event)
{
    const cml_thread *handle = event->object_;
    return load_acquire(&handle->has_ended) || host->current->life.handle == handle;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    const cml_thread *handle = event->object_;
    if (!load_acquire(&handle->has_ended))
        return host->current->life.handle == handle ? -EDEADLK : NOT_READY;
    race_acquire(handle);
    read_result(handle, event->data_);
    return CML_OK;
}

static bool has_ended(const Offer *offer)
{
    return load_relaxed(&((const cml_thread *)offer->object)->has_ended);
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((cml_thread *)offer->object)->joiners, offer, has_ended);
}

int cml_join(cml_thread *thread, int *result)
{
    return thread ? cml_take_without_polling(&thread->object, result) : -EINVAL;
}

static void destroy(Object *object)
{
    cml_lock_drain(&((cml_thread *)object)->lock); /* a joiner may release before cml_cancel returns */
    memory_free(object);
}

static const Source joining = {peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for the end of"};
static const Kind handle_kind = {.take = &joining, .destroy = destroy, .allows_lookouts = true};

cml_thread *cml_handle_new(const char *label, size_t copy_size)
{
    cml_thread *handle = memory_new(sizeof *handle, 1, copy_size);
    if (!handle)
        return NULL;
    object_init(&handle->object, &handle_kind, label);
    store_relaxed(&handle->object.references, 2);
    lock_init(&this_host()->locker, &handle->lock);
    handle->thread = NULL;
    wait_list_init(&handle->joiners, &handle->lock);
    handle->is_canceled = false;
    atomic_init(&handle->has_ended, false);
    return handle;
}
