/* The life of a user's counted object. */
#include "base/memory.h"
#include "base/options.h"
#include "extend/extension.h"
#include "wait/scope.h"

_Static_assert(sizeof(Object) <= sizeof(struct cml_header_), "programs have the header's size compiled in");

/* A user's callback, and the library's work that follows even if the callback fails its thread. */
typedef struct {
    void *object;
    void (*callback)(void *object); /* NULL once it has been called */
    void (*finish)(void *object);
} Ending;

static void run_ending(void *arg)
{
    Ending *ending = arg;
    void (*callback)(void *object) = ending->callback;
    ending->callback = NULL;
    if (callback)
        callback(ending->object);
    ending->finish(ending->object);
}

static void seal_and_release(void *object)
{
    cml_extension_seal(object);
    object_release(object);
}

static int close_object(Object *object)
{
    Extension *extension = extension_of(object);
    if (!extension->type.close && !extension->type.is_ready)
        return -EINVAL;
    if (holds_object_lock(this_host()))
        return -EDEADLK;
    if (atomic_exchange(&extension->is_closing, true))
        return CML_CLOSED;
    object_retain(object); /* C7 */
    cml_run_callbacks(run_ending, &(Ending){object, extension->type.close, seal_and_release});
    return CML_OK;
}

/* An object with nothing of its own to close is only released, as a channel is. */
static void shut_down(void *object)
{
    if (extension_of(object)->type.close)
        close_object(object);
}

static void free_object(void *object)
{
    Extension *extension = extension_of(object);
    pthread_mutex_destroy(&extension->mutex);
    memory_free(extension->spare);
    memory_free(extension);
}

static void destroy(Object *object)
{
    Extension *extension = extension_of(object);
    /* The releaser may have seen the effect of a callback that has yet to return (C7). */
    pthread_mutex_lock(&extension->mutex);
    pthread_mutex_unlock(&extension->mutex);
    cml_run_callbacks(run_ending, &(Ending){object, extension->type.destroy, free_object});
}

static const Kind extension_kind = {
    .take = &cml_requesting,
    .close = close_object,
    .destroy = destroy,
    .shut_down = shut_down,
    .postpone_shut_down = cml_extension_postpone_close,
};

void *cml_object_new_raw(size_t size, size_t type_size, const char *label, const cml_object_type *type)
{
    cml_object_type known;
    if (!read_options(&known, sizeof known, type, type_size) || !known.is_ready != !known.commit)
        return NULL;
    Extension *extension = memory_new(sizeof *extension, 1, size);
    if (!extension)
        return NULL;
    *extension = (Extension){.type = known, .mutex = PTHREAD_MUTEX_INITIALIZER};
    list_init(&extension->queues);
    void *object = extension + 1;
    memory_zero(object, size);
    object_init(object, &extension_kind, label);
    return object;
}
