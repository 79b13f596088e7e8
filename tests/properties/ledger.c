#include "ledger.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/process.h"

#define NEVER UINT32_MAX

/* The ledger must not give ThreadSanitizer orderings that the library fails to. */
#define ORDER (UNDER_TSAN ? memory_order_relaxed : memory_order_seq_cst)

typedef struct {
    int channel;
    bool was_sent;
    atomic_int arrivals;
    Span send, receive;
} Entry;

typedef struct {
    int channel, status;
    bool is_send;
    Span span;
} Refusal;

World world;
static Entry entries[MOST_VALUES];
static Refusal refusals[MOST_VALUES];
static _Atomic uint32_t clock_reading, entry_count, refusal_count;
static atomic_int ivar_seen;
static bool is_releasing;

void violation(const char *file, int line, const char *format, ...)
{
    char words[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    harness_fail(file, line, "seed %d: %s", world.seed, words);
}

static uint32_t take_number(_Atomic uint32_t *counter)
{
    return atomic_fetch_add_explicit(counter, 1, ORDER);
}

Moment ledger_now(void)
{
    return take_number(&clock_reading) + 1;
}

Value ledger_issue(int channel)
{
    const uint64_t id = take_number(&entry_count);
    EXPECT(id < MOST_VALUES);
    entries[id].channel = channel;
    return (Value){{id, ~id, id * 3, id * 5, id * 7}};
}

void ledger_sent(const Value *value, Span span)
{
    Entry *entry = &entries[value->words[0]];
    entry->was_sent = true;
    entry->send = span;
    atomic_fetch_add_explicit(&world.channels[entry->channel].level, 1, ORDER);
}

static Entry *arrive(const void *bytes, Span span)
{
    uint64_t id = 0;
    memcpy(&id, bytes, sizeof id);
    REQUIRE(id < load_relaxed(&entry_count), "C1: value %#jx was never issued", (uintmax_t)id);
    Entry *entry = &entries[id];
    const Value whole = {{id, ~id, id * 3, id * 5, id * 7}};
    REQUIRE(memcmp(bytes, &whole, world.channels[entry->channel].size) == 0, "C1: value %d is torn", (int)id);
    REQUIRE(atomic_fetch_add_explicit(&entry->arrivals, 1, ORDER) == 0, "C1: value %d came twice", (int)id);
    entry->receive = span;
    return entry;
}

/* It cannot know when its receive began, so it assumes the earliest. */
static void drop(void *value)
{
    const Entry *entry = arrive(value, is_releasing ? (Span){NEVER, NEVER} : (Span){0, ledger_now()});
    if (is_releasing)
        world.channels[entry->channel].level--;
}

void ledger_received(int channel, const Value *value, Span span)
{
    REQUIRE(!value || arrive(value, span)->channel == channel, "C1: a value came out of the wrong channel");
    atomic_fetch_sub_explicit(&world.channels[channel].level, 1, ORDER);
}

void ledger_refused(int channel, bool is_send, int status, Span span)
{
    const uint32_t index = take_number(&refusal_count);
    EXPECT(index < MOST_VALUES);
    refusals[index] = (Refusal){channel, status, is_send, span};
}

void ledger_read_ivar(int value)
{
    const int earlier = atomic_exchange_explicit(&ivar_seen, value, ORDER);
    REQUIRE(value > 0 && (earlier == 0 || earlier == value), "C6: the ivar held %d and %d", earlier, value);
}

void world_put(int value)
{
    if (cml_ivar_try_put(world.ivar, value) != CML_OK)
        return;
    REQUIRE(atomic_exchange_explicit(&world.ivar_value, value, ORDER) == 0, "C6: two puts took effect");
    ledger_read_ivar(value);
}

void world_close(int channel)
{
    Conduit *conduit = &world.channels[channel];
    const Moment began = ledger_now();
    for (Moment first = 0; (first == 0 || began < first) &&
                           !atomic_compare_exchange_weak_explicit(&conduit->closing, &first, began, ORDER, ORDER);) {
    }
    if (cml_close_raw(conduit->handle) == CML_OK)
        REQUIRE(atomic_exchange_explicit(&conduit->closed_at, ledger_now(), ORDER) == 0, "C5: two closes took effect");
}

void ledger_open(int seed, Random *random)
{
    static const size_t capacities[] = {0, 0, 1, 2, 7, CML_UNBOUNDED, CML_UNBOUNDED, CML_UNBOUNDED};
    memset(entries, 0, entry_count * sizeof *entries);
    clock_reading = entry_count = refusal_count = 0;
    ivar_seen = 0;
    is_releasing = false;
    world = (World){.seed = seed, .ivar = cml_ivar_new(int)};
    world.channel_count = one_in(random, 3) ? 1 : 1 + (int)random_below(random, MOST_CHANNELS);
    for (int i = 0; i < world.channel_count; i++) {
        Conduit *conduit = &world.channels[i];
        conduit->capacity = capacities[random_below(random, sizeof capacities / sizeof *capacities)];
        conduit->size = one_in(random, 4) ? sizeof(Value) : sizeof(uint64_t);
        conduit->handle = cml_chan_new_raw(conduit->size, conduit->capacity, drop, "a generated channel");
        EXPECT(conduit->handle && world.ivar);
    }
}

/* The values that were sent on the channel under audit. */
static const Entry *sent[MOST_VALUES];
static size_t sent_count;

static void audit_value(const Conduit *conduit, const Entry *entry)
{
    const int id = (int)(entry - entries);
    REQUIRE(conduit->closed_at == 0 || entry->send.began < conduit->closed_at, "C5: %d was sent after the close", id);
    size_t returned = 0;
    size_t claimed = 0;
    for (size_t i = 0; i < sent_count; i++) {
        const Entry *other = sent[i];
        REQUIRE(other->send.ended > entry->send.began || other->receive.began <= entry->receive.ended,
                "C1: value %d overtook %d", id, (int)(other - entries));
        returned += other->send.ended <= entry->send.ended;
        claimed += other->receive.began < entry->send.ended;
    }
    REQUIRE(returned <= claimed || returned - claimed <= conduit->capacity, "C1: value %d exceeded the capacity", id);
}

static void audit_refusal(const Conduit *conduit, const Refusal *refusal)
{
    const Span span = refusal->span;
    if (refusal->status == CML_CLOSED)
        REQUIRE(conduit->closing != 0 && conduit->closing < span.ended, "C5: CML_CLOSED came before any close");
    else
        REQUIRE(conduit->closed_at == 0 || conduit->closed_at > span.began, "E1: CML_AGAIN came after the close");
    size_t perhaps_inside = 0;
    for (size_t i = 0; i < sent_count; i++) {
        const bool was_due = refusal->status == CML_CLOSED || sent[i]->send.ended < span.began;
        REQUIRE(refusal->is_send || !was_due || sent[i]->receive.began < span.ended,
                "C1, C5: a receive gave '%s' while value %d was inside", cml_strerror(refusal->status),
                (int)(sent[i] - entries));
        perhaps_inside += sent[i]->send.began < span.ended && sent[i]->receive.ended > span.began;
    }
    REQUIRE(!refusal->is_send || refusal->status == CML_CLOSED || perhaps_inside >= conduit->capacity,
            "C1: a send gave CML_AGAIN while there was room");
}

static void audit_channel(int channel)
{
    const Conduit *conduit = &world.channels[channel];
    sent_count = 0;
    for (uint32_t id = 0; id < entry_count; id++) {
        const Entry *entry = &entries[id];
        REQUIRE(entry->arrivals == entry->was_sent, "C2: value %u was %s", id,
                entry->was_sent ? "lost" : "refused, and came all the same");
        if (entry->channel == channel && entry->was_sent)
            sent[sent_count++] = entry;
    }
    REQUIRE(conduit->level == 0, "C2: the sends and receives that gave CML_OK differ by %d", conduit->level);
    for (size_t i = 0; i < sent_count; i++)
        audit_value(conduit, sent[i]);
    for (uint32_t i = 0; i < refusal_count; i++)
        if (refusals[i].channel == channel)
            audit_refusal(conduit, &refusals[i]);
}

void ledger_audit(void)
{
    is_releasing = true;
    cml_release(world.ivar);
    for (int i = 0; i < world.channel_count; i++)
        cml_release_raw(world.channels[i].handle);
    for (int i = 0; i < world.channel_count; i++)
        audit_channel(i);
}
