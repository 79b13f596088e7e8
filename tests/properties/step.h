/* A step is one call or choice of a generated program: a tree whose leaves are events, and whose other nodes wait for
 * their children. The root is the thread itself, and the rest are branches. */
#ifndef PROPERTIES_STEP_H
#define PROPERTIES_STEP_H

#include "ledger.h"

enum { MOST_CHILDREN = 4, MOST_NODES = 24 };

typedef enum {
    NODE_SEND,
    NODE_RECEIVE,
    NODE_DISCARD,
    NODE_READ,
    NODE_TIMER,
    NODE_NEVER,
    NODE_CALL,
    NODE_WAIT
} NodeKind;

/* How a whole call passes its time. */
typedef enum { ERRAND_LOCK, ERRAND_RACE, ERRAND_THREAD, ERRAND_COUNT } Errand;

/* How a node waits. All but the last two are for one child. */
typedef enum { BY_CALL, BY_TRY_CALL, BY_SYNC_FOR, BY_CHOOSE, BY_TRY_CHOOSE } Manner;

/* What a branch does beside its wait. */
typedef enum {
    QUIRK_NONE,
    QUIRK_YIELDS,
    QUIRK_WAITS_AGAIN,
    QUIRK_BINDS,
    QUIRK_RETURNS_EARLY,
    QUIRK_GIVES_ERROR,
    QUIRK_FAILS_EARLY,
    QUIRK_FAILS_LATE,
} Quirk;

typedef struct Node {
    NodeKind kind;
    int channel;
    cml_time duration; /* of a timer or a call, or for BY_SYNC_FOR */
    Manner manner;
    bool is_array; /* the children of its choice are one event, by cml_on_any */
    Errand errand;
    Quirk quirk;
    cml_time limit; /* of a cml_within around the wait */
    struct Node *parent, *children;
    int child_count;
    struct Step *step;
    /* What has come of it. */
    Value value;
    int ivar_value;
    cml_nack *nack;
    atomic_bool is_running;
    int result;
} Node;

/* What a step may block on: a bit for each side of each channel, and these. */
enum {
    WANTS_IVAR = 1 << 2 * MOST_CHANNELS,
    WANTS_NOTHING = WANTS_IVAR << 1, /* it ends without anybody's help */
    WANTS_CANCEL = WANTS_IVAR << 2,
};

static inline unsigned wants_channel(int channel, bool is_send)
{
    return 1U << (2 * channel + is_send);
}

typedef struct Step {
    Node nodes[MOST_NODES];
    int node_count;
    bool is_shielded, has_limit;
    unsigned wants;
    /* What has come of it. */
    Moment began;
    cml_time began_at;
    const Node *winner; /* the leaf that was committed, or the branch that won without a wait */
    bool has_failed;
} Step;

/* A thread's leanings. */
typedef struct {
    uint32_t sends_in_eight;
    bool is_plain; /* it seldom makes a choice, and so gets long streaks */
    bool may_fail;
    bool is_green;
} Temper;

void step_generate(Step *step, Random random, Temper temper);

/* A try to send or to receive. */
void step_generate_try(Step *step, int channel, bool is_send);

/* Gives the root's result, unless the step fails its thread. */
int step_perform(Step *step);

/* The function of a NODE_CALL, whose argument is the node. */
int run_call(void *arg);

/* A branch with QUIRK_BINDS makes its node the scoped value of this key. */
extern const char node_key;
void expect_bound(const Node *node);

/* Checks a step that has ended in either way, and releases its nacks. Does nothing the second time. */
void step_settle(Step *step);

#endif
