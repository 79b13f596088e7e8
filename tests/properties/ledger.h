/* The shared objects of one generated program, and the record of what was done to them. The audit checks that record
 * against the rules for channels. */
#ifndef PROPERTIES_LEDGER_H
#define PROPERTIES_LEDGER_H

#include "base/random.h"
#include "support/harness.h"

enum { MOST_CHANNELS = 4, MOST_VALUES = 1 << 14 };

/* A reading of a counter that every reading raises. An earlier one shows that one call returned before another began.
 */
typedef uint32_t Moment;

typedef struct {
    Moment began, ended;
} Span;

/* A channel carries the first word, or all of it. */
typedef struct {
    uint64_t words[5];
} Value;

typedef struct {
    void *handle;
    size_t capacity, size;
    atomic_int level;         /* sends less receives */
    _Atomic Moment closing;   /* when the first close began; else 0 */
    _Atomic Moment closed_at; /* when the close that took effect returned; else 0 */
} Conduit;

typedef struct {
    int seed;
    int channel_count;
    Conduit channels[MOST_CHANNELS];
    cml_ivar(int) ivar;
    atomic_int ivar_value; /* once the put that took effect has returned; else 0 */
} World;

extern World world;

#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn void violation(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

static inline bool one_in(Random *random, uint32_t count)
{
    return random_below(random, count) == 0;
}

void ledger_open(int seed, Random *random);

/* Releases the objects, and checks all that happened. */
void ledger_audit(void);

Moment ledger_now(void);

/* A value that no other send has. */
Value ledger_issue(int channel);

void ledger_sent(const Value *value, Span span);

/* The value is NULL where it went to the channel's drop function. */
void ledger_received(int channel, const Value *value, Span span);

/* A send or a receive gave CML_AGAIN or CML_CLOSED. */
void ledger_refused(int channel, bool is_send, int status, Span span);

void ledger_read_ivar(int value);
void world_close(int channel);
void world_put(int value);

#endif
