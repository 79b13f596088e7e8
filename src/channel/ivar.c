#include "channel/ivar.h"

#include "base/memory.h"
#include "wait/turn.h"

static void read_value(const Ivar *ivar, void *out)
{
    race_acquire(ivar);
    if (out)
        copy_value(out, ivar->value, ivar->size);
}

int cml_ivar_write(Host *host, Ivar *ivar, const void *value)
{
    List woken;
    list_init(&woken);
    lock(&host->locker, &ivar->lock, RANK_SOURCE);
    const bool is_first = !load_relaxed(&ivar->written);
    if (is_first) {
        race_release(ivar);
        if (value)
            copy_value(ivar->value, value, ivar->size);
        store_release(&ivar->written, true);
        perturb();
        for (Offer *reader = NULL; (reader = wait_list_claim_first(host, &ivar->readers));) {
            read_value(ivar, reader->data);
            offer_commit_to(&woken, reader, CML_OK);
        }
    }
    unlock(&host->locker, &ivar->lock, RANK_SOURCE);
    wake_all(host, &woken);
    return is_first ? CML_OK : CML_ALREADY;
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return ivar_is_written(event->object_);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    if (!peek(host, event))
        return NOT_READY;
    read_value(event->object_, event->data_);
    return CML_OK;
}

static bool is_written(const Offer *offer)
{
    return load_relaxed(&((const Ivar *)offer->object)->written);
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((Ivar *)offer->object)->readers, offer, is_written);
}

static void *take_leftover(void *arg)
{
    Ivar *ivar = arg;
    if (!load_relaxed(&ivar->written))
        return NULL;
    store_relaxed(&ivar->written, false);
    race_acquire(ivar);
    return ivar->value;
}

static void destroy(Object *object)
{
    Ivar *ivar = (Ivar *)object;
    cml_lock_drain(&ivar->lock);
    cml_drop_each(ivar, ivar->drop, take_leftover, memory_free);
}

static const Source reading = {peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for"};
const Kind cml_ivar_kind = {.take = &reading, .destroy = destroy, .allows_lookouts = true};

void *cml_ivar_new_raw(size_t size, void (*drop)(void *), const char *label)
{
    Ivar *ivar = memory_new(sizeof *ivar, 1, size);
    if (!ivar)
        return NULL;
    object_init(&ivar->object, &cml_ivar_kind, label);
    ivar->size = size;
    ivar->drop = drop;
    lock_init(&this_host()->locker, &ivar->lock);
    wait_list_init(&ivar->readers, &ivar->lock);
    atomic_init(&ivar->written, false);
    return ivar;
}

int cml_ivar_try_put_raw(void *iv, const void *value)
{
    return iv && value ? cml_ivar_write(count_call(this_host()), iv, value) : -EINVAL;
}

void cml_ivar_put_raw(void *iv, const void *value)
{
    if (cml_ivar_try_put_raw(iv, value) == CML_ALREADY)
        cml_fail("a second cml_ivar_put on %s", ((const Object *)iv)->label);
}
