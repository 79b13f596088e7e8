/* A custodian's things wait on its `open` list. A shutdown moves the things to `spent`, newest first, and closes each
 * on the way. The things are released from there, in the same order, once the custodian is shut down and has no uses.
 *
 * A use is a thread or a call that has the custodian current, a child that has uses, a shutdown or release in progress,
 * a postponed close, or the custodian's shards. A custodian is freed when it has no reference, use, thing or child.
 *
 * Each custodian has a lock. A child's lock is taken before its parent's, so a walk downwards only tries the child's
 * lock. Whoever holds both locks finds the child's use of the parent counted exactly if the child has uses. No lock is
 * held during a callback. Both walks keep their place in the tree and not on the stack, so any depth is fine, and a
 * walk can go on after a callback has failed.
 *
 * A run's root, and any custodian that workers contend for, has shards. New things and children then go into a shard,
 * and a child's uses count there. The shards hold one use for all of them, until the shutdown or the last release of
 * the custodian merges the shards into `open`. */
#include "thread/custodian.h"

#include "base/memory.h"
#include "base/spin.h"
#include "sched/scheduler.h"
#include "wait/object.h"
#include "wait/scope.h"

/* A custodian gets shards once this many givers have had to wait for its lock. So a rare collision is free. */
enum { COLLISIONS_BEFORE_SHARDING = USUAL_OR_PERTURBED(16, 1) };

typedef enum { OPEN, SHUTTING, SHUT } State;

struct cml_custodian {
    Object object;
    cml_custodian *parent;  /* constant, as is the next */
    Shard *parent_shard;    /* the shard that `place` was added to, or NULL */
    Shards *_Atomic shards; /* set at most once, under the lock, by a release that pairs with the acquire in `give` */
    List shut_link;         /* belongs to the shutdown that has reached the custodian; see Work */
    /* The entry among the parent's things, until the child has been released. The lock that lock_place takes covers the
     * entry. */
    Thing place;

    Lock lock;           /* covers the rest */
    _Atomic size_t uses; /* whoever has a use may change the count without the lock, but not to 0 */
    List open, spent;
    size_t children;
    State state;
    uint16_t collisions;
    bool is_referenced;
    bool is_sharded; /* the custodian has shards that have not been merged */
};

static cml_custodian *child_of(Thing *thing)
{
    return CONTAINER_OF(thing, cml_custodian, place);
}

/* Takes the lock that covers a child's place. Returns the shard if the lock is a shard's, or NULL if the lock is the
 * parent's. */
static Shard *lock_place(const cml_custodian *child)
{
    if (child->parent_shard && shard_lock(child->parent_shard))
        return child->parent_shard;
    custody_lock(&child->parent->lock);
    return NULL;
}

/* The functions from here to `leave` are called with the custodian's lock held. */

static void call_unlocked(cml_custodian *custodian, void (*callback)(void *), void *arg)
{
    if (!callback)
        return;
    custody_unlock(&custodian->lock);
    callback(arg);
    custody_lock(&custodian->lock);
}

/* Locks a thing's custodian, if the thing is a child. On failure the child's holder may be waiting for the parent's
 * lock, so this function lets go of the parent's lock for a moment and returns false, and the caller must look at the
 * parent again. */
static bool lock_if_child(cml_custodian *parent, Thing *thing, unsigned *failures)
{
    if (!thing->is_child || unranked_try_lock(&host_if_any()->locker, &child_of(thing)->lock)) {
        *failures = 0;
        return true;
    }
    custody_unlock(&parent->lock);
    spin_back_off((*failures)++);
    custody_lock(&parent->lock);
    return false;
}

/* Adds a use, and returns true if the custodian had none. Nobody can change the count meanwhile in that case. */
static bool count_use(cml_custodian *custodian)
{
    const bool is_first = load_relaxed(&custodian->uses) == 0;
    if (is_first)
        store_relaxed(&custodian->uses, 1);
    else
        atomic_fetch_add(&custodian->uses, 1);
    return is_first;
}

/* Adds a use to the custodian, and to each ancestor as needed. The ancestors that come into use stay locked until the
 * last is counted, so that nobody relies on half of the chain. */
static void use(cml_custodian *custodian)
{
    cml_custodian *highest = custodian;
    while (count_use(highest) && highest->parent) {
        Shard *shard = lock_place(highest);
        if (shard) {
            shard->counts.uses++;
            custody_unlock(&shard->lock);
            break;
        }
        highest = highest->parent;
    }
    for (cml_custodian *locked = custodian; locked != highest;) {
        locked = locked->parent;
        custody_unlock(&locked->lock);
    }
}

/* Gives shards to a custodian that is in use. Without memory the custodian goes on without shards. */
static void add_shards(cml_custodian *custodian, unsigned count)
{
    if (count < 2 || custodian->state != OPEN || !custodian->is_referenced || custodian->is_sharded)
        return;
    Shards *shards = cml_shards_new(count);
    if (!shards)
        return;
    custodian->is_sharded = true;
    atomic_fetch_add(&custodian->uses, 1);
    store_release(&custodian->shards, shards);
}

/* Returns true if there were shards to merge. The caller then takes over the shards' use. */
static bool merge_shards(cml_custodian *custodian)
{
    if (likely(!custodian->is_sharded))
        return false;
    custodian->is_sharded = false;
    const ChildCounts counts = cml_shards_merge(load_relaxed(&custodian->shards), &custodian->open);
    custodian->children += counts.children;
    atomic_fetch_add(&custodian->uses, counts.uses);
    return true;
}

static bool is_needed(const cml_custodian *custodian)
{
    return custodian->is_referenced || load_relaxed(&custodian->uses) > 0 || custodian->children > 0 ||
           !list_is_empty(&custodian->open) || !list_is_empty(&custodian->spent);
}

/* Unlocks a custodian that has no uses, and frees the custodian if nothing needs it. Returns the parent, locked; or
 * NULL if there is no parent, or a shard stands in for the parent. `was_used` says that the custodian still has a use
 * of its parent, which passes to the caller along with the parent. */
static cml_custodian *climb(cml_custodian *custodian, bool was_used)
{
    cml_custodian *parent = custodian->parent;
    const bool is_freed = !is_needed(custodian);
    Shard *shard = parent ? lock_place(custodian) : NULL;
    if (parent && is_freed)
        list_remove(&custodian->place.link);
    if (shard) {
        shard->counts.children -= is_freed;
        shard->counts.uses -= was_used;
        custody_unlock(&shard->lock);
        parent = NULL;
    } else if (parent) {
        parent->children -= is_freed;
    }
    custody_unlock(&custodian->lock);
    if (is_freed) {
        memory_free(load_relaxed(&custodian->shards));
        memory_free(custodian);
    }
    return parent;
}

/* Ends one of several uses, and needs no lock. Returns false if the caller's use is the last. */
static bool drop_spare_use(cml_custodian *custodian)
{
    race_release(&custodian->uses);
    for (size_t uses = load_acquire(&custodian->uses); uses > 1;)
        if (atomic_compare_exchange_weak(&custodian->uses, &uses, uses - 1))
            return true;
    race_acquire(&custodian->uses);
    return false;
}

/* Releases the newest thing of *at, or moves *at and its lock down to that thing if the thing is a child. */
static void release_next(cml_custodian **at, unsigned *failures)
{
    cml_custodian *custodian = *at;
    if (!lock_if_child(custodian, thing_of(custodian->spent.next), failures))
        return;
    Thing *thing = thing_of(list_pop(&custodian->spent));
    if (thing->is_child) {
        list_init(&thing->link);
        *at = child_of(thing);
        store_relaxed(&(*at)->uses, 1); /* the caller's use of the parent is now the child's */
        custody_unlock(&custodian->lock);
    } else {
        const Thing released = *thing;
        cml_box_free_raw(thing, sizeof *thing);
        call_unlocked(custodian, released.release, released.arg);
    }
}

/* Ends the use that *at stands for, and unlocks *at. Whoever ends the last use of a custodian that is shut down keeps
 * that use while releasing its things, and moves down into its children to release their things. */
static void leave(cml_custodian **at)
{
    for (unsigned failures = 0; *at;) {
        cml_custodian *custodian = *at;
        if (drop_spare_use(custodian)) {
            custody_unlock(&custodian->lock);
            *at = NULL;
        } else if (custodian->state == SHUT && !list_is_empty(&custodian->spent)) {
            release_next(at, &failures);
        } else {
            store_relaxed(&custodian->uses, 0);
            *at = climb(custodian, true);
        }
    }
}

/* The state of a shutdown, and of the ending of uses that follows. */
typedef struct {
    cml_custodian *top;      /* where the shutdown begins; may be NULL */
    cml_custodian *shutting; /* where the shutdown is now */
    cml_custodian *leaving;  /* a custodian whose use is to end next; may be NULL */
    List shut;               /* the custodians that the shutdown has reached, in that order; it has a use of each */
    bool has_begun;
} Work;

static cml_custodian *shut_one_of(List *link)
{
    return CONTAINER_OF(link, cml_custodian, shut_link);
}

/* Moves the shutdown to an open custodian, which is locked and has been given a use for the shutdown. */
static void begin_shutting(Work *work, cml_custodian *custodian)
{
    if (merge_shards(custodian))
        atomic_fetch_sub(&custodian->uses, 1);
    custodian->state = SHUTTING;
    list_append(&work->shut, &custodian->shut_link);
    work->shutting = custodian;
}

/* Moves the shutdown and its lock down to a locked child, unless the child has been shut down already. */
static void shut_child_down(Work *work, cml_custodian *child)
{
    cml_custodian *parent = work->shutting;
    if (child->state != OPEN) {
        custody_unlock(&child->lock);
        return;
    }
    if (count_use(child))
        atomic_fetch_add(&parent->uses, 1);
    custody_unlock(&parent->lock);
    begin_shutting(work, child);
}

/* Closes everything from work->shutting, which is locked, up to the top. Returns with nothing locked. */
static void shut_down(Work *work)
{
    for (unsigned failures = 0; work->shutting;) {
        cml_custodian *custodian = work->shutting;
        if (list_is_empty(&custodian->open)) {
            custodian->state = SHUT;
            custody_unlock(&custodian->lock);
            work->shutting = custodian == work->top ? NULL : custodian->parent;
            if (work->shutting)
                custody_lock(&work->shutting->lock);
        } else if (lock_if_child(custodian, thing_of(custodian->open.previous), &failures)) {
            Thing *thing = thing_of(list_remove(custodian->open.previous));
            list_append(&custodian->spent, &thing->link);
            if (thing->is_child)
                shut_child_down(work, child_of(thing));
            else if (!thing_postpones_close(thing, custodian))
                call_unlocked(custodian, thing->close, thing->arg);
        }
    }
}

/* If nobody else uses the top, one walk from there releases everything in order. For that the shutdown must first let
 * go of the custodians below, without releasing. The shutdown locks all of those custodians, children first, so that
 * nobody enters meanwhile. */
static void let_go_below_top(Work *work)
{
    if (work->shut.next == work->shut.previous)
        return;
    size_t own_uses = 0;
    size_t all_uses = 0;
    for (List *link = work->shut.previous; link != &work->shut; link = link->previous) {
        cml_custodian *shut = shut_one_of(link);
        custody_lock(&shut->lock);
        own_uses += shut == work->top ? 1 : 2; /* the shutdown's use, and the custodian's use of its parent */
        all_uses += atomic_load(&shut->uses);
    }
    const bool is_alone = own_uses == all_uses;
    for (List *link = work->shut.next; link != &work->shut;) {
        cml_custodian *shut = shut_one_of(link);
        link = link->next;
        if (is_alone && shut != work->top)
            list_remove(&shut->shut_link);
        if (is_alone)
            store_relaxed(&shut->uses, shut == work->top ? 1 : 0);
        custody_unlock(&shut->lock);
    }
}

static void lock_and_leave(cml_custodian **at)
{
    if (*at)
        custody_lock(&(*at)->lock);
    leave(at);
}

/* Does the shutdown and ends the uses. After a callback has failed, this function is called again and goes on. */
static void do_work(void *arg)
{
    Work *work = arg;
    if (work->shutting) {
        custody_lock(&work->shutting->lock);
    } else if (work->top && !work->has_begun) {
        work->has_begun = true;
        custody_lock(&work->top->lock);
        if (work->top->state == OPEN) {
            use(work->top);
            begin_shutting(work, work->top);
        } else {
            custody_unlock(&work->top->lock);
        }
    }
    if (work->shutting) {
        shut_down(work);
        if (work->leaving && drop_spare_use(work->leaving))
            work->leaving = NULL;
        let_go_below_top(work);
    }
    for (lock_and_leave(&work->leaving); !list_is_empty(&work->shut); lock_and_leave(&work->leaving))
        work->leaving = shut_one_of(list_pop(&work->shut));
}

static void shut_down_and_leave(cml_custodian *top, cml_custodian *leaving)
{
    Work work = {.top = top, .leaving = leaving};
    list_init(&work.shut);
    cml_run_callbacks(do_work, &work);
}

/* Runs when the last reference has gone. Nothing is released here: a custodian with shards is open, and so is each
 * ancestor that no shutdown is using; and a parent that is freed is empty. */
static void forget(Object *object)
{
    cml_custodian *custodian = (cml_custodian *)object;
    custody_lock(&custodian->lock);
    custodian->is_referenced = false;
    if (merge_shards(custodian))
        leave(&custodian);
    while (custodian && !is_needed(custodian))
        custodian = climb(custodian, false);
    if (custodian)
        custody_unlock(&custodian->lock);
}

static const Kind custodian_kind = {.destroy = forget};

/* As cml_custodian_give. A child's fields are set under the parent's lock, since a shutdown may reach the child at
 * once. */
static bool give(cml_custodian *custodian, Thing *thing, ChildCounts counts)
{
    Shards *shards = load_acquire(&custodian->shards);
    Shard *shard = shards ? cml_shards_add(shards, thing) : NULL;
    if (shard) {
        shard->counts.children += counts.children;
        shard->counts.uses += counts.uses;
        if (thing->is_child)
            child_of(thing)->parent_shard = shard;
        custody_unlock(&shard->lock);
        return false;
    }
    const bool has_collided = custody_lock(&custodian->lock);
    const bool is_late = custodian->state != OPEN;
    list_insert_after(is_late ? &custodian->spent : custodian->open.previous, &thing->link);
    custodian->children += counts.children;
    if (counts.uses > 0)
        atomic_fetch_add(&custodian->uses, counts.uses);
    if (thing->is_child && is_late)
        child_of(thing)->state = SHUT;
    if (has_collided && ++custodian->collisions == COLLISIONS_BEFORE_SHARDING)
        add_shards(custodian, this_host()->scheduler->worker_count);
    custody_unlock(&custodian->lock);
    return is_late;
}

bool cml_custodian_give(cml_custodian *custodian, Thing *thing)
{
    return give(custodian, thing, (ChildCounts){0});
}

static cml_custodian *make(cml_custodian *parent, bool is_used)
{
    cml_custodian *custodian = memory_new(sizeof *custodian, 0, 0);
    if (!custodian)
        return NULL;
    object_init(&custodian->object, &custodian_kind, "a custodian");
    atomic_init(&custodian->uses, is_used);
    custodian->parent = parent;
    custodian->parent_shard = NULL;
    atomic_init(&custodian->shards, NULL);
    custodian->place.is_child = true;
    lock_init(&this_host()->locker, &custodian->lock);
    custodian->children = 0;
    custodian->state = OPEN;
    custodian->collisions = 0;
    custodian->is_referenced = true;
    custodian->is_sharded = false;
    list_init(&custodian->open);
    list_init(&custodian->spent);
    if (parent)
        give(parent, &custodian->place, (ChildCounts){.children = 1, .uses = is_used});
    return custodian;
}

cml_custodian *cml_custodian_make(cml_custodian *parent)
{
    return make(parent, true);
}

void cml_custodian_shard(cml_custodian *custodian, unsigned workers)
{
    custody_lock(&custodian->lock);
    add_shards(custodian, workers);
    custody_unlock(&custodian->lock);
}

cml_custodian *cml_custodian_new(void)
{
    cml_custodian *current = this_thread()->wait.strand.custodian;
    return current ? make(current, false) : NULL;
}

void cml_custodian_enter(cml_custodian *custodian)
{
    custody_lock(&custodian->lock);
    use(custodian);
    custody_unlock(&custodian->lock);
}

void cml_custodian_share(cml_custodian *custodian)
{
    atomic_fetch_add_explicit(&custodian->uses, 1, memory_order_relaxed);
}

void cml_custodian_leave(cml_custodian *custodian)
{
    if (!drop_spare_use(custodian))
        shut_down_and_leave(NULL, custodian);
}

void cml_custodian_shutdown(cml_custodian *custodian)
{
    if (custodian)
        shut_down_and_leave(custodian, NULL);
}

void cml_custodian_end(cml_custodian *custodian)
{
    object_release(&custodian->object);
    shut_down_and_leave(custodian, custodian);
}
