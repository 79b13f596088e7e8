/* The tree of custodians: their things, their uses, and the walks that shut them down and release what they own. */
#ifndef THREAD_CUSTODIAN_H
#define THREAD_CUSTODIAN_H

#include <cml.h>

#include "thread/shards.h"
#include "wait/object.h"

/* Returns a new custodian, with a reference and a use for the caller, or NULL without memory. The caller uses the
 * parent, which may be NULL. */
cml_custodian *cml_custodian_make(cml_custodian *parent);

/* Gives a custodian that the caller is using a shard for each worker, unless memory is short. */
void cml_custodian_shard(cml_custodian *custodian, unsigned workers);

/* Adds a use to a custodian that the caller has a reference to. */
void cml_custodian_enter(cml_custodian *custodian);

/* Adds a use to a custodian that the caller is using. */
void cml_custodian_share(cml_custodian *custodian);

/* Ends a use. The last use may release what is owned, and so run users' callbacks. */
void cml_custodian_leave(cml_custodian *custodian);

/* Shuts down a custodian from cml_custodian_make, and gives up its maker's use and reference. */
void cml_custodian_end(cml_custodian *custodian);

/* Hands a thing from cml_box_new_raw to a custodian that the caller is using. Returns true if the shutdown has begun,
 * in which case the caller must close the thing. */
bool cml_custodian_give(cml_custodian *custodian, Thing *thing);

/* Returns true if the thing will close itself later. The caller uses the owner. */
INLINE bool thing_postpones_close(const Thing *thing, cml_custodian *owner)
{
    return unlikely(thing->may_postpone) && ((const Object *)thing->arg)->kind->postpone_shut_down(thing->arg, owner);
}

#endif
