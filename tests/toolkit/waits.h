/* What the toolkit's tests share: ways to wait that often give up, and the checks that suit any wait. */
#ifndef TESTS_TOOLKIT_WAITS_H
#define TESTS_TOOLKIT_WAITS_H

#include "support/channels.h"
#include "support/process.h"

/* Syncs on the event in one of several ways, chosen by the number. Gives CML_AGAIN where it gave up. */
static inline ssize_t sync_fitfully(cml_event event, unsigned way)
{
    const cml_time brief = CML_US(5);
    cml_choice choice = {0, 0};
    switch (way % 7) {
    case 0:
        return cml_try_choose(event).result;
    case 1:
        choice.result = cml_sync_for(event, brief);
        break;
    case 2:
        choice.result = cml_within(brief, sync_event, &event);
        break;
    case 3:
        choice = cml_choose(event, cml_always());
        break;
    case 4:
        choice = cml_choose(cml_branch(sync_event, &event), cml_after(brief));
        break;
    case 5:
        choice = cml_choose_first(event, cml_after(brief));
        break;
    default:
        return cml_sync(event);
    }
    return choice.index > 0 || choice.result == CML_TIMEOUT ? CML_AGAIN : choice.result;
}

/* As sync_fitfully, until it does not give up. */
static inline ssize_t sync_doggedly(cml_event event, unsigned way)
{
    ssize_t result = CML_AGAIN;
    while ((result = sync_fitfully(event, way++)) == CML_AGAIN) {
    }
    return result;
}

/* The wait is ready, and is refused all the same to a caller that is canceled or out of time. */
static inline void expect_interruptible(cml_fn *wait, void *arg)
{
    EXPECT_EQ(call_interrupted(CML_CANCELED, wait, arg), CML_CANCELED);
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, wait, arg), CML_TIMEOUT);
}

/* A run whose main thread is the function is reported as stuck, in these words and with a line of this file. */
#define EXPECT_STUCK(fn, arg, words)                                  \
    do {                                                              \
        EXPECT_EQ(test_run((fn), (arg)), CML_DEADLOCK);               \
        EXPECT_CONTAINS(cml_run_error(), words " made at " __FILE__); \
    } while (0)

static inline void start_all(Peer *peers, int count, cml_fn *fn, void *arg)
{
    for (int i = 0; i < count; i++)
        peer_start(&peers[i], fn, arg);
}

static inline void join_all(Peer *peers, int count)
{
    for (int i = 0; i < count; i++)
        EXPECT_OK(peer_join(&peers[i]));
}

static inline int cancel_and_join(Peer *green)
{
    cml_group_cancel(green->group);
    return peer_join(green);
}

#endif
