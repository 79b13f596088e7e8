/* Ping-pong and a choice among four channels: plain, and with the limits and stop signals that programs add. */
#include "parts.h"

enum { WAYS = 4 };

enum receipt { PLAIN, DISCARDING, LONG_LIMIT, SHORT_LIMIT, BESIDE_TIMER };

/* Written before the partner starts. */
static enum receipt receipt;
static int_chan ping, pong;

static inline ssize_t receive(int_chan from)
{
    int64_t value;
    switch (receipt) {
    case DISCARDING:
        return cml_recv(from, NULL);
    case LONG_LIMIT:
        return cml_sync_for(cml_on_recv(from, &value), CML_SECONDS(10));
    case SHORT_LIMIT:
        return cml_sync_for(cml_on_recv(from, &value), CML_MS(500));
    case BESIDE_TIMER:
        return cml_choose(cml_on_recv(from, &value), cml_after(CML_SECONDS(10))).result;
    default:
        return cml_recv(from, &value);
    }
}

static int answer(void *arg)
{
    (void)arg;
    for (int64_t i = 0; i < given.n; i++) {
        must(receive(ping));
        put(pong, 1);
    }
    return CML_OK;
}

static int ask(void *arg)
{
    (void)arg;
    for (int64_t i = 0; i < given.n; i++) {
        put(ping, 1);
        must(receive(pong));
    }
    return CML_OK;
}

static int answer_within(void *arg)
{
    return cml_within(CML_SECONDS(10), answer, arg);
}

static void rally(enum receipt kind)
{
    receipt = kind;
    ping = int_chan_new(0);
    pong = int_chan_new(0);
    must(cml_spawn(answer, NULL));
    must(cml_yield()); /* the partner waits first, so that the receives block and the sends do not */
    must(ask(NULL));
    report_wall(given.n);
}

static void rally_plain(void)
{
    rally(PLAIN);
}

static void rally_discarding(void)
{
    rally(DISCARDING);
}

static void rally_long_limit(void)
{
    rally(LONG_LIMIT);
}

static void rally_short_limit(void)
{
    rally(SHORT_LIMIT);
}

static void rally_beside_timer(void)
{
    rally(BESIDE_TIMER);
}

static void rally_within(void)
{
    ping = int_chan_new(0);
    pong = int_chan_new(0);
    must(cml_spawn(answer_within, NULL));
    must(cml_within(CML_SECONDS(10), ask, NULL));
    report_wall(given.n);
}

static int feed(void *arg)
{
    const struct part *part = arg;
    for (int64_t value = 0;; value++)
        CML_TRY(cml_send(part->out, value));
}

enum extra { NOTHING, STOP_SIGNAL, TIMER };

static void choose_among_four(enum extra extra)
{
    cml_ivar(int) stop = allocated(cml_ivar_new(int));
    int_chan ways[WAYS];
    for (int i = 0; i < WAYS; i++) {
        ways[i] = int_chan_new(0);
        start(feed, (struct part){.out = ways[i]});
    }
    for (int64_t i = 0; i < given.n; i++) {
        int64_t value;
        cml_event events[] = {cml_on_recv(ways[0], &value), cml_on_recv(ways[1], &value), cml_on_recv(ways[2], &value),
                              cml_on_recv(ways[3], &value),
                              extra == STOP_SIGNAL ? cml_on_ivar(stop, NULL) : cml_after(CML_MS(500))};
        must(cml_choose_n(events, extra == NOTHING ? WAYS : WAYS + 1).result);
    }
    report_wall(given.n);
}

static void choose_plain(void)
{
    choose_among_four(NOTHING);
}

static void choose_with_stop_signal(void)
{
    choose_among_four(STOP_SIGNAL);
}

static void choose_with_timer(void)
{
    choose_among_four(TIMER);
}

const struct family everyday_families[] = {
    {"pp", 0, rally_plain},
    {"pp-null", 0, rally_discarding},
    {"pp-10s", 0, rally_long_limit},
    {"pp-500ms", 0, rally_short_limit},
    {"pp-choose-after", 0, rally_beside_timer},
    {"pp-within", 0, rally_within},
    {"sel", 0, choose_plain},
    {"sel+ivar", 0, choose_with_stop_signal},
    {"sel+timer", 0, choose_with_timer},
    {0},
};
