/* E1, E4 and E5: the draw among ready events is uniform, whatever their places, kinds and nesting. */
#include "support/channels.h"

typedef cml_choice Chooser(const cml_event *events, size_t count);

enum { PLACES = 5 };

static void check_pattern(Chooser *choose, unsigned ready_places, cml_event ready, cml_event idle)
{
    cml_event events[PLACES];
    int rank[PLACES];
    int ready_count = 0;
    for (int i = 0; i < PLACES; i++) {
        const bool is_ready_here = ready_places >> i & 1;
        events[i] = is_ready_here ? ready : idle;
        rank[i] = is_ready_here ? ready_count++ : -1;
    }
    int counts[PLACES] = {0};
    for (int draw = 0; draw < 10000; draw++) {
        const cml_choice choice = choose(events, PLACES);
        EXPECT(choice.index >= 0 && choice.index < PLACES && rank[choice.index] >= 0);
        counts[rank[choice.index]]++;
    }
    expect_uniform(counts, ready_count);
}

ANYWHERE_TEST(e1_the_draw_is_uniform_for_every_pattern_of_idle_and_ready)
{
    IntChan silent = int_chan(0);
    IntIvar written = cml_ivar_new(int);
    cml_ivar_put(written, 1);
    for (unsigned pattern = 1; pattern < 1U << PLACES; pattern++) {
        check_pattern(cml_choose_n, pattern, cml_on_ivar(written, NULL), cml_on_recv(silent, NULL));
        check_pattern(cml_try_choose_n, pattern, cml_always(), cml_never());
    }
    cml_release(silent);
    cml_release(written);
}

/* A rotation or a fixed shuffle is uniform too, but makes each draw depend on the last. */
ANYWHERE_TEST(e1_a_draw_does_not_depend_on_the_one_before)
{
    const cml_event events[] = {cml_always(), cml_always(), cml_always(), cml_always()};
    for (int count = 2; count <= COUNT_OF(events); count++) {
        int pairs[16] = {0};
        for (int draw = 0; draw < 20000; draw++) {
            const int first = cml_choose_n(events, (size_t)count).index;
            pairs[first * count + cml_choose_n(events, (size_t)count).index]++;
        }
        expect_uniform(pairs, count * count);
    }
}

ANYWHERE_TEST(e1_no_kind_of_event_has_priority)
{
    enum { DRAWS = 30000 };
    IntChan closed = int_chan(0);
    IntChan stocked = full_chan(DRAWS);
    IntChan roomy = int_chan(CML_UNBOUNDED);
    IntIvar written = cml_ivar_new(int);
    EXPECT_OK(cml_close(closed));
    cml_ivar_put(written, 1);
    cml_event always = cml_always();
    const cml_event events[] = {
        always,
        cml_after(0),
        cml_at(cml_now()),
        cml_on_recv(closed, NULL),
        cml_on_recv(stocked, NULL),
        cml_on_send(roomy, &(int){1}),
        cml_on_ivar(written, NULL),
        cml_on_recv((IntChan)NULL, NULL),
        cml_branch(sync_event, &always),
    };
    /* Once without the branch, which may take the choice down another path. */
    for (int count = COUNT_OF(events) - 1; count <= COUNT_OF(events); count++) {
        int counts[COUNT_OF(events)] = {0};
        for (int draw = 0; draw < DRAWS; draw++)
            counts[cml_choose_n(events, (size_t)count).index]++;
        expect_uniform(counts, count);
    }
    cml_release(closed);
    cml_release(stocked);
    cml_release(roomy);
    cml_release(written);
}

static int keep_sending(void *chan)
{
    for (;;)
        CML_TRY(cml_send((IntChan)chan, 1));
}

/* One channel has three senders and the other one, which must not weigh. */
ONE_WORKER_TEST(e1_a_rendezvous_with_waiters_counts_once_in_the_draw)
{
    IntChan crowded = int_chan(0);
    IntChan quiet = int_chan(0);
    Peer senders[4];
    for (int i = 0; i < COUNT_OF(senders); i++)
        peer_start_blocked(&senders[i], keep_sending, i == 0 ? quiet : crowded);
    int counts[3] = {0};
    for (int draw = 0; draw < 20000; draw++) {
        counts[cml_choose(cml_on_recv(crowded, NULL), cml_on_recv(quiet, NULL), cml_always()).index]++;
        /* Twice, in case the sender's own turn ran out before it had blocked again. */
        settle();
        settle();
    }
    expect_uniform(counts, COUNT_OF(counts));
    EXPECT_OK(cml_close(crowded));
    EXPECT_OK(cml_close(quiet));
    for (int i = 0; i < COUNT_OF(senders); i++)
        EXPECT_EQ(peer_join(&senders[i]), CML_CLOSED);
    cml_release(crowded);
    cml_release(quiet);
}

ANYWHERE_TEST(e1_the_draw_is_uniform_over_hundreds_of_events)
{
    cml_event events[300];
    for (int i = 0; i < COUNT_OF(events); i++)
        events[i] = cml_always();
    int counts[COUNT_OF(events)] = {0};
    for (int draw = 0; draw < 40000; draw++)
        counts[cml_choose_n(events, (size_t)COUNT_OF(events)).index]++;
    expect_uniform(counts, COUNT_OF(events));
}

ANYWHERE_TEST(e1_a_long_idle_stretch_favours_neither_of_its_ends)
{
    enum { EVENTS = 300 };
    cml_event events[EVENTS];
    for (int i = 0; i < EVENTS; i++)
        events[i] = i < 2 || i == EVENTS - 1 ? cml_always() : cml_never();
    int counts[3] = {0};
    for (int draw = 0; draw < 5000; draw++) {
        const int index = cml_choose_n(events, EVENTS).index;
        EXPECT(index == 0 || index == 1 || index == EVENTS - 1);
        counts[index < 2 ? index : 2]++;
    }
    expect_uniform(counts, COUNT_OF(counts));
}

ANYWHERE_TEST(e4_a_branch_that_syncs_on_always_takes_part_in_the_draw)
{
    cml_event always = cml_always();
    const cml_event branch = cml_branch(sync_event, &always);
    int counts[3] = {0};
    for (int draw = 0; draw < 6000; draw++)
        counts[cml_choose(branch, always, branch).index]++;
    expect_uniform(counts, COUNT_OF(counts));
}

/* A draw at each level would give the outermost event a half, and the innermost a twelfth. */
ANYWHERE_TEST(e5_nested_choices_make_one_flat_draw)
{
    Choosing inner = CHOOSING(cml_always(), cml_always(), cml_never());
    Choosing middle = CHOOSING(cml_always(), cml_always(), cml_branch(make_choice, &inner));
    int counts[5] = {0};
    for (int draw = 0; draw < 6000; draw++) {
        if (cml_choose(cml_always(), cml_branch(make_choice, &middle)).index == 0)
            counts[0]++;
        else if (middle.outcome.index < 2)
            counts[1 + middle.outcome.index]++;
        else
            counts[3 + inner.outcome.index]++;
    }
    expect_uniform(counts, COUNT_OF(counts));
}
