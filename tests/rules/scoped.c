/* S1: steps deferred to the end of a block, and the lock for clean-up. S2: scoped values. */
#include "support/channels.h"
#include "support/process.h"

static void trace_value(void *value)
{
    trace(*(char **)value);
}

typedef cml_ivar(char *) Tracer;

/* Returns an object whose end adds the step to the trace. */
static Tracer tracer(char *step)
{
    Tracer ivar = cml_ivar_new_drop(char *, trace_value);
    cml_ivar_put(ivar, step);
    return ivar;
}

typedef struct {
    cml_mutex *mutex;
    cml_fn *fn;
} Section;

static int run_section(void *arg)
{
    const Section *section = arg;
    Tracer early = tracer("early");
    CML_DEFER_RELEASE(early);
    CML_TRY(cml_mutex_lock_shielded(section->mutex));
    CML_DEFER_UNLOCK(section->mutex);
    Tracer late = NULL;
    CML_DEFER_RELEASE(late);
    late = tracer("late");
    CML_TRY(section->fn("in a section"));
    trace("end");
    return CML_OK;
}

static void expect_free(cml_mutex *mutex)
{
    EXPECT_OK(cml_mutex_try_lock(mutex));
    EXPECT_OK(cml_mutex_unlock(mutex));
}

static int give_error(void *unused)
{
    (void)unused;
    return -EIO;
}

ANYWHERE_TEST(s1_early_return_releases_and_unlocks_newest_first)
{
    cml_mutex *mutex = cml_mutex_new();
    CML_DEFER_RELEASE(mutex);
    EXPECT_EQ(run_section(&(Section){mutex, give_error}), -EIO);
    EXPECT_TRACE("late early");
    expect_free(mutex);
    EXPECT_CHOICE(cml_choose(cml_branch(run_section, &(Section){mutex, wait_for_ever}), cml_always()), 1, CML_OK);
    EXPECT_TRACE("late early late early");
    expect_free(mutex);
}

SINGLE_TEST(s1_variable_set_to_null_keeps_its_object)
{
    Tracer kept = NULL;
    for (int round = 0; round < 2; round++) {
        Tracer made = tracer(round == 0 ? "kept" : "dropped");
        CML_DEFER_RELEASE(made);
        if (round == 0) {
            kept = made;
            made = NULL;
        }
    }
    cml_release(kept);
    EXPECT_TRACE("dropped kept");
}

TEST(s1_failure_releases_and_unlocks)
{
    cml_mutex *mutex = cml_mutex_new();
    CML_DEFER_RELEASE(mutex);
    stderr_capture_begin();
    const int status = test_run(run_section, &(Section){mutex, fail_with});
    EXPECT_EQ(count_occurrences(stderr_capture_end(), "\n"), 1);
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_TRACE("late early");
    expect_free(mutex);
}

static int lock_for_clean_up(void *mutex)
{
    EXPECT_OK(cml_mutex_lock_shielded(mutex));
    EXPECT_EQ(cml_mutex_lock_shielded(mutex), -EDEADLK);
    return cml_mutex_unlock(mutex);
}

static int lock_when_interrupted(void *mutex)
{
    CML_TRY(call_interrupted(CML_CANCELED, lock_for_clean_up, mutex));
    return call_interrupted(CML_TIMEOUT, lock_for_clean_up, mutex);
}

GREEN_TEST(s1_shielded_lock_waits_though_interrupted)
{
    cml_mutex *mutex = cml_own(cml_mutex_new());
    EXPECT_OK(cml_mutex_lock(mutex));
    Peer peer;
    peer_start_blocked(&peer, lock_when_interrupted, mutex);
    EXPECT_OK(cml_mutex_unlock(mutex));
    EXPECT_OK(peer_join(&peer));
    EXPECT_EQ(cml_mutex_lock_shielded(NULL), -EINVAL);
}

/* Scoped values */

static const char key, other_key;
static int outer, inner;

static int expect_value(void *expected)
{
    EXPECT(cml_value(&key) == expected);
    return CML_OK;
}

static int expect_value_across_wait(void *expected)
{
    expect_value(expected);
    const int status = cml_sleep(expected == &inner ? CML_US(100) : CML_FOREVER);
    expect_value(expected);
    return status;
}

static int bind_inner_and_wait(void *unused)
{
    (void)unused;
    const int status = cml_with_value(&key, &inner, expect_value_across_wait, &inner);
    expect_value(&outer);
    return status;
}

static int expect_value_across_receive(void *chan)
{
    const int status = cml_recv((IntChan)chan, &(int){0});
    expect_value(&outer);
    return status;
}

static int nest_and_branch(void *unused)
{
    EXPECT(cml_value(&other_key) == NULL);
    EXPECT_OK(cml_with_value(&other_key, &inner, expect_value, &outer));
    EXPECT_OK(cml_with_value(&key, NULL, expect_value, NULL));
    IntChan silent = int_chan(0);
    CML_DEFER_RELEASE(silent);
    EXPECT_CHOICE(cml_choose(cml_branch(expect_value_across_receive, silent), cml_branch(bind_inner_and_wait, unused),
                             cml_branch(expect_value_across_wait, &outer)),
                  1, CML_OK);
    return expect_value(&outer);
}

ANYWHERE_TEST(s2_innermost_value_holds_for_its_call_and_branch_alone)
{
    EXPECT_OK(cml_with_value(&key, &outer, nest_and_branch, NULL));
    expect_value(NULL);
    EXPECT_EQ(cml_with_value(NULL, &outer, expect_value, NULL), -EINVAL);
    EXPECT_EQ(cml_with_value(&key, &outer, NULL, NULL), -EINVAL);
}

static int expect_in_thread(cml_group *group, void *expected)
{
    cml_thread *thread = NULL;
    CML_DEFER_RELEASE(thread);
    CML_TRY(cml_thread_start(&thread, &(cml_spawn_options){.group = group}, expect_value, expected));
    return cml_join(thread, NULL);
}

/* The member may outlive the inner call, but not the outer call. */
static int spawn_member(void *group)
{
    return expect_in_thread(group, &outer);
}

static int spawn_under_inner_value(cml_group *group, void *kept)
{
    *(cml_group **)kept = cml_own(cml_retain(group));
    return cml_with_value(&key, &inner, spawn_member, group);
}

static int spawn_in_nested_run(void *expected)
{
    return expect_in_thread(NULL, expected);
}

static int start_threads_of_every_kind(void *kept)
{
    EXPECT_OK(cml_with_group(CML_TOGETHER, spawn_under_inner_value, kept));
    EXPECT_OK(cml_sync(cml_on_return(expect_value, &outer)));
    EXPECT_EQ(cml_race(&(cml_racer){.fn = expect_value, .arg = &outer}, 1), 0);
    EXPECT_OK(cml_blocking(expect_value, &outer));
    EXPECT_OK(cml_run(spawn_in_nested_run, &outer, &(cml_options){.workers = 1}));
    EXPECT_OK(expect_in_thread(NULL, NULL));
    return expect_in_thread(cml_own(cml_group_new(CML_TOGETHER)), NULL);
}

GREEN_TEST(s2_value_reaches_exactly_the_threads_that_cannot_outlive_it)
{
    cml_group *kept = NULL;
    EXPECT_OK(cml_with_value(&key, &outer, start_threads_of_every_kind, &kept));
    EXPECT_OK(expect_in_thread(kept, NULL));
    EXPECT_OK(cml_blocking(expect_value, NULL));
}

static void expect_no_value(void *unused)
{
    expect_value(unused);
    trace("shut");
}

static int fail_under_value(void *unused)
{
    CML_TRY(cml_at_shutdown(expect_no_value, unused));
    return cml_with_value(&key, &inner, fail_with, "under a value");
}

static int fail_contained(void *unused)
{
    return cml_contained(fail_under_value, unused);
}

TEST(s2_failure_ends_the_value)
{
    stderr_capture_begin();
    const int status = test_run(fail_contained, NULL);
    stderr_capture_end();
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_TRACE("shut");
}
