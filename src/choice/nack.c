/* A nack: an ivar without a value, which is written when a branch loses. */
#include "base/memory.h"
#include "channel/ivar.h"
#include "choice/tree.h"

typedef struct {
    LossNotice notice;
    Ivar *nack; /* a reference */
} PendingNack;

static void settle_nack(LossNotice *notice, bool has_lost)
{
    PendingNack *pending = CONTAINER_OF(notice, PendingNack, notice);
    if (has_lost)
        cml_ivar_write(this_host(), pending->nack, NULL);
    cml_release_raw(pending->nack);
    memory_free(pending);
}

cml_nack *cml_nack_new(void)
{
    void *nack = cml_ivar_new_raw(0, NULL, "a nack");
    const Branch *branch = this_thread()->wait.strand.guard;
    if (!nack || !branch)
        return nack;
    PendingNack *pending = memory_new(sizeof *pending, 0, 0);
    if (!pending) {
        cml_release_raw(nack);
        return NULL;
    }
    pending->nack = cml_retain_raw(nack);
    tree_add_notice(branch, &pending->notice, settle_nack);
    return nack;
}
