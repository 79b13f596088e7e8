/* Scoped values. The bindings in force form a chain, newest first, through the frames of cml_with_value. A thread that
 * cannot outlive those frames starts with the same chain, which never changes and so needs no lock. */
#include "base/exceptions.h"
#include "wait/scope.h"

typedef struct Binding {
    Scope scope;
    const struct Binding *outer;
    const void *key;
    void *value;
} Binding;

static void unbind(Scope *scope)
{
    this_thread()->wait.strand.bindings = CONTAINER_OF(scope, Binding, scope)->outer;
}

NOINLINE int cml_with_value(const void *key, void *value, cml_fn *fn, void *arg)
{
    if (!key || !fn)
        return -EINVAL;
    Thread *self = this_thread();
    Binding binding;
    binding.outer = self->wait.strand.bindings;
    binding.key = key;
    binding.value = value;
    self->wait.strand.bindings = &binding;
    scope_push_passive(self, &binding.scope, unbind);
    REFUSE_EXCEPTIONS();
    const int result = fn(arg);
    scope_pop_passive(self, &binding.scope);
    self->wait.strand.bindings = binding.outer;
    return result;
}

void *cml_value(const void *key)
{
    for (const Binding *binding = this_thread()->wait.strand.bindings; binding; binding = binding->outer)
        if (binding->key == key)
            return binding->value;
    return NULL;
}
