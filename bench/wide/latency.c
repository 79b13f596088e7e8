/* The 99th percentile of the time from when a thread should wake to when it runs. */
#include "crew.h"

#include <stdatomic.h>

enum { SAMPLES = 500, SLOW_SAMPLES = 200 };

/* Long enough for a waiter to stop spinning and sleep. */
static const cml_time pause = CML_US(100);

/* Frees the delays. */
static double percentile_99(cml_time *delays, int64_t count)
{
    cml_time delay = percentile(delays, (size_t)count, 99);
    free(delays);
    return (double)delay;
}

struct alarms {
    int_chan instants; /* each value is when it was sent */
    int64_t count;
    bool keeps_busy; /* after a send, the sender computes until the receiver has run */
    _Atomic int64_t heard;
};

static int raise_alarms(void *arg)
{
    struct alarms *alarms = arg;
    for (int64_t i = 0; i < alarms->count; i++) {
        must(cml_sleep(pause));
        must(cml_send(alarms->instants, cml_now()));
        while (alarms->keeps_busy && alarms->heard <= i)
            continue;
    }
    return CML_OK;
}

struct listener {
    struct alarms *alarms;
    cml_time *delays;
};

static int hear_alarms(void *arg)
{
    const struct listener *listener = arg;
    for (int64_t i = 0; i < listener->alarms->count; i++) {
        cml_time sent;
        must(cml_recv(listener->alarms->instants, &sent));
        listener->delays[i] = cml_now() - sent;
        listener->alarms->heard++;
    }
    return CML_OK;
}

static double wake_by_send(const struct trial *trial, bool green_sender, bool green_receiver, bool keeps_busy)
{
    struct alarms alarms = {.instants = int_chan_new(1), .count = trial->rounds, .keeps_busy = keeps_busy};
    struct listener listener = {&alarms, allocated(calloc((size_t)trial->rounds, sizeof(cml_time)))};
    struct crew receiver = crew_new(green_receiver);
    struct crew sender = crew_new(green_sender);
    crew_start(&receiver, hear_alarms, &listener);
    crew_start(&sender, raise_alarms, &alarms);
    crew_join(&sender);
    crew_join(&receiver);
    cml_release(alarms.instants);
    return percentile_99(listener.delays, trial->rounds);
}

static double by_send(const struct trial *trial)
{
    return wake_by_send(trial, trial->green, trial->green, false);
}

static double by_busy_sender(const struct trial *trial)
{
    return wake_by_send(trial, trial->green, trial->green, true);
}

static double green_by_pthread(const struct trial *trial)
{
    return wake_by_send(trial, false, true, false);
}

static double pthread_by_green(const struct trial *trial)
{
    return wake_by_send(trial, true, false, false);
}

static double by_timer(const struct trial *trial)
{
    cml_time *delays = allocated(calloc((size_t)trial->rounds, sizeof *delays));
    for (int64_t i = 0; i < trial->rounds; i++) {
        cml_time due = cml_now() + pause;
        must(cml_sleep(pause));
        delays[i] = cml_now() - due;
    }
    return percentile_99(delays, trial->rounds);
}

static double by_timer_under_load(const struct trial *trial)
{
    struct rally rally = rally_new(INT64_MAX);
    struct crew crew = crew_new(true);
    crew_start(&crew, rally_answer, &rally);
    crew_start(&crew, rally_serve, &rally);
    double figure = by_timer(trial);
    cml_group_cancel(crew.group);
    crew_join(&crew);
    rally_free(&rally);
    return figure;
}

const struct shape latency_shapes[] = {
    {"latency/send", "wake-up, p99", by_send, ANYWHERE, .rounds = SAMPLES},
    {"latency/busy-sender", "wake-up, p99", by_busy_sender, MANY_WORKERS | PTHREADS, .rounds = SLOW_SAMPLES},
    {"latency/pthread-to-green", "wake-up, p99", green_by_pthread, IN_A_RUN, .rounds = SAMPLES},
    {"latency/green-to-pthread", "wake-up, p99", pthread_by_green, IN_A_RUN, .rounds = SAMPLES},
    {"latency/timer", "wake-up, p99", by_timer, ANYWHERE, .rounds = SAMPLES},
    {"latency/timer-under-load", "wake-up, p99", by_timer_under_load, IN_A_RUN, .rounds = SLOW_SAMPLES},
    {0},
};
