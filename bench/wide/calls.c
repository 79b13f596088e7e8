/* Single calls that find what they need at once, and so involve no other thread. */
#include "shape.h"

/* What a trial's calls use. Each trial has objects of its own, so that two trials can run at once. */
struct objects {
    int_chan silent, closed, bounded, unbounded, news, subscription;
    cml_ivar(int64_t) written;
    cml_mvar(int64_t) box;
    cml_mutex *mutex;
    cml_condition *condition;
    cml_semaphore *semaphore;
    cml_barrier *barrier;
    int64_t value;
};

static struct objects objects_new(void)
{
    struct objects the = {
        .silent = int_chan_new(0),
        .closed = int_chan_new(0),
        .bounded = int_chan_new(7),
        .unbounded = int_chan_new(CML_UNBOUNDED),
        .news = allocated(cml_broadcast_new(int64_t, 7)),
        .written = allocated(cml_ivar_new(int64_t)),
        .box = allocated(cml_mvar_new(int64_t)),
        .mutex = allocated(cml_mutex_new()),
        .semaphore = allocated(cml_semaphore_new(1)),
        .barrier = allocated(cml_barrier_new(1)),
    };
    the.subscription = allocated(cml_subscribe(the.news));
    the.condition = allocated(cml_condition_new(the.mutex));
    must(cml_close(the.closed));
    cml_ivar_put(the.written, 1);
    return the;
}

/* As TIMED_LOOP, with a struct objects named `the` at hand. The objects last as long as the cell's process. */
#define TIMED_CALL(function, ...)                                   \
    static double function(const struct trial *trial)               \
    {                                                               \
        __attribute__((unused)) struct objects the = objects_new(); \
        double start = wall_ns();                                   \
        for (int64_t round = 0; round < trial->rounds; round++)     \
            __VA_ARGS__;                                            \
        return ns_per(start, trial->rounds);                        \
    }

static void send_then_recv(int_chan to, int_chan from)
{
    int64_t value;
    must(cml_send(to, 1));
    must(cml_recv(from, &value));
}

static void try_send_then_recv(int_chan values)
{
    int64_t value;
    must(cml_try_send(values, 1));
    must(cml_try_recv(values, &value));
}

static void sync_send_then_recv(int_chan values)
{
    int64_t value = 1;
    must(cml_sync(cml_on_send(values, &value)));
    must(cml_sync(cml_on_recv(values, &value)));
}

static void put_then_take(struct objects *the)
{
    must(cml_mvar_put(the->box, 1));
    must(cml_mvar_take(the->box, &the->value));
}

static void lock_then_unlock(cml_mutex *mutex)
{
    must(cml_mutex_lock(mutex));
    cml_mutex_unlock(mutex);
}

static void wait_then_post(cml_semaphore *semaphore)
{
    must(cml_semaphore_wait(semaphore));
    must(cml_semaphore_post(semaphore));
}

static void use_channel_once(size_t capacity)
{
    int_chan values = int_chan_new(capacity);
    send_then_recv(values, values);
    must(cml_close(values));
    cml_release(values);
}

static void use_ivar_once(void)
{
    cml_ivar(int64_t) cell = allocated(cml_ivar_new(int64_t));
    cml_ivar_put(cell, 1);
    int64_t value;
    must(cml_ivar_read(cell, &value));
    cml_release(cell);
}

static int recv_at_once(void *arg)
{
    struct objects *the = arg;
    return cml_ivar_read(the->written, &the->value);
}

TIMED_CALL(now, the.value = cml_now())
TIMED_CALL(status_words, check(cml_strerror(CML_CLOSED) != NULL, true))
TIMED_CALL(run_error, check(cml_run_error()[0], '\0'))
TIMED_CALL(retain_release, cml_release(cml_retain(the.silent)))
TIMED_CALL(yield_alone, must(cml_yield()))
TIMED_CALL(sleep_zero, must(cml_sleep(0)))
TIMED_CALL(within, must(cml_within(CML_SECONDS(10), recv_at_once, &the)))
TIMED_CALL(shielded, must(cml_shielded(recv_at_once, &the)))
TIMED_CALL(blocking, must(cml_blocking(do_nothing, NULL)))
TIMED_CALL(bounded_pair, send_then_recv(the.bounded, the.bounded))
TIMED_CALL(unbounded_pair, send_then_recv(the.unbounded, the.unbounded))
TIMED_CALL(broadcast_pair, send_then_recv(the.news, the.subscription))
TIMED_CALL(mvar_pair, put_then_take(&the))
TIMED_CALL(mutex_pair, lock_then_unlock(the.mutex))
TIMED_CALL(semaphore_pair, wait_then_post(the.semaphore))
TIMED_CALL(signal_nobody, cml_condition_signal(the.condition))
TIMED_CALL(barrier_alone, must(cml_barrier_wait(the.barrier)))
TIMED_CALL(bounded_tries, try_send_then_recv(the.bounded))
TIMED_CALL(unbounded_tries, try_send_then_recv(the.unbounded))
TIMED_CALL(try_send_refused, check(cml_try_send(the.silent, 1), CML_AGAIN))
TIMED_CALL(try_recv_empty, check(cml_try_recv(the.unbounded, &the.value), CML_AGAIN))
TIMED_CALL(recv_closed, check(cml_recv(the.closed, &the.value), CML_CLOSED))
TIMED_CALL(make_rendezvous, cml_release(int_chan_new(0)))
TIMED_CALL(make_unbounded, cml_release(int_chan_new(CML_UNBOUNDED)))
TIMED_CALL(use_bounded, use_channel_once(1))
TIMED_CALL(use_unbounded, use_channel_once(CML_UNBOUNDED))
TIMED_CALL(use_ivar, use_ivar_once())
TIMED_CALL(ivar_read, must(cml_ivar_read(the.written, &the.value)))
TIMED_CALL(ivar_put_again, check(cml_ivar_try_put(the.written, 2), CML_ALREADY))
TIMED_CALL(make_nack, cml_release((cml_nack *)allocated(cml_nack_new())))
TIMED_CALL(sync_always, must(cml_sync(cml_always())))
TIMED_CALL(sync_after, must(cml_sync(cml_after(0))))
TIMED_CALL(sync_at, must(cml_sync(cml_at(0))))
TIMED_CALL(sync_ivar, must(cml_sync(cml_on_ivar(the.written, &the.value))))
TIMED_CALL(sync_pair, sync_send_then_recv(the.bounded))
TIMED_CALL(sync_branch, must(cml_sync(cml_branch(recv_at_once, &the))))
TIMED_CALL(sync_guard, must(cml_sync(cml_branch(do_nothing, NULL))))
TIMED_CALL(sync_for_ready, must(cml_sync_for(cml_on_ivar(the.written, &the.value), CML_SECONDS(10))))
TIMED_CALL(sync_for_expired, check(cml_sync_for(cml_never(), 0), CML_TIMEOUT))

const struct shape call_shapes[] = {
    {"call/now", "call", now, .settings = ANYWHERE},
    {"call/strerror", "call", status_words, .settings = ANYWHERE},
    {"call/run-error", "call", run_error, .settings = ANYWHERE},
    {"call/retain-release", "pair", retain_release, .settings = ANYWHERE},
    {"call/yield-alone", "call", yield_alone, .settings = ANYWHERE},
    {"call/sleep-zero", "call", sleep_zero, .settings = ANYWHERE},
    {"call/within", "call", within, .settings = ANYWHERE},
    {"call/shielded", "call", shielded, .settings = ANYWHERE},
    {"call/blocking", "call", blocking, .settings = ANYWHERE},
    {"call/send-recv-bounded", "pair", bounded_pair, .settings = ANYWHERE},
    {"call/send-recv-unbounded", "pair", unbounded_pair, .settings = ANYWHERE},
    {"call/send-recv-broadcast", "pair", broadcast_pair, .settings = ANYWHERE},
    {"call/mvar", "pair", mvar_pair, .settings = ANYWHERE},
    {"call/mutex", "pair", mutex_pair, .settings = ANYWHERE},
    {"call/semaphore", "pair", semaphore_pair, .settings = ANYWHERE},
    {"call/signal-nobody", "call", signal_nobody, .settings = ANYWHERE},
    {"call/barrier-alone", "call", barrier_alone, .settings = ANYWHERE},
    {"call/tries-bounded", "pair", bounded_tries, .settings = ANYWHERE},
    {"call/tries-unbounded", "pair", unbounded_tries, .settings = ANYWHERE},
    {"call/try-send-refused", "call", try_send_refused, .settings = ANYWHERE},
    {"call/try-recv-empty", "call", try_recv_empty, .settings = ANYWHERE},
    {"call/recv-closed", "call", recv_closed, .settings = ANYWHERE},
    {"call/ivar-read", "call", ivar_read, .settings = ANYWHERE},
    {"call/ivar-try-put-again", "call", ivar_put_again, .settings = ANYWHERE},
    {"sync/always", "sync", sync_always, .settings = ANYWHERE},
    {"sync/after-zero", "sync", sync_after, .settings = ANYWHERE},
    {"sync/at-past", "sync", sync_at, .settings = ANYWHERE},
    {"sync/ivar", "sync", sync_ivar, .settings = ANYWHERE},
    {"sync/send-recv", "pair", sync_pair, .settings = ANYWHERE},
    {"sync/branch", "sync", sync_branch, .settings = ANYWHERE},
    {"sync/branch-no-wait", "sync", sync_guard, .settings = ANYWHERE},
    {"sync/for-ready", "sync", sync_for_ready, .settings = ANYWHERE},
    {"sync/for-expired", "sync", sync_for_expired, .settings = ANYWHERE},
    {"make/rendezvous", "channel", make_rendezvous, .settings = ANYWHERE},
    {"make/unbounded", "channel", make_unbounded, .settings = ANYWHERE},
    {"make/bounded-use-close", "channel", use_bounded, .settings = ANYWHERE},
    {"make/unbounded-use-close", "channel", use_unbounded, .settings = ANYWHERE},
    {"make/ivar-put-read", "ivar", use_ivar, .settings = ANYWHERE},
    {"make/nack", "nack", make_nack, .settings = ANYWHERE},
    {0},
};
