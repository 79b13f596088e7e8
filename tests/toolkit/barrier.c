/* Barriers. */
#include <limits.h>

#include "waits.h"

static int arrive(void *barrier)
{
    return cml_barrier_wait(barrier);
}

static int arrive_twice_over(void *barrier)
{
    return (int)cml_choose(cml_on_barrier(barrier), cml_branch(arrive, barrier)).result;
}

ANYWHERE_TEST(nobody_passes_until_all_have_come_and_one_gets_1)
{
    cml_barrier *barrier = cml_barrier_new(3);
    Peer peers[2];
    peer_start_blocked(&peers[0], arrive_twice_over, barrier);
    EXPECT_EQ(cml_sync_for(cml_on_barrier(barrier), CML_MS(1)), CML_TIMEOUT);
    peer_start_blocked(&peers[1], arrive, barrier);
    EXPECT(!peers[0].finished && !peers[1].finished);
    const int own = cml_barrier_wait(barrier);
    EXPECT_EQ(own + peer_join(&peers[0]) + peer_join(&peers[1]), 1);
    cml_release(barrier);
}

GREEN_TEST(a_barrier_of_one_is_always_ready)
{
    cml_barrier *barrier = cml_barrier_new(1);
    EXPECT_EQ(cml_barrier_wait(barrier), 1);
    EXPECT_EQ(arrive_twice_over(barrier), 1);
    expect_interruptible(arrive, barrier);
    cml_release(barrier);
}

ONE_WORKER_TEST(a_canceled_party_does_not_count_even_before_it_has_left)
{
    for (int canceled = 0; canceled < 3; canceled++) {
        cml_barrier *barrier = cml_barrier_new(4);
        Peer peers[3];
        for (int i = 0; i < COUNT_OF(peers); i++)
            peer_start_blocked(&peers[i], i % 2 ? arrive : arrive_twice_over, barrier);
        cml_group_cancel(peers[canceled].group);
        EXPECT_EQ(cml_try_choose(cml_on_barrier(barrier)).result, CML_AGAIN);
        EXPECT_EQ(peer_join(&peers[canceled]), CML_CANCELED);
        peer_start_blocked(&peers[canceled], arrive, barrier);
        settle();
        EXPECT_EQ(cml_try_choose(cml_on_barrier(barrier)).result, 1);
        join_all(peers, COUNT_OF(peers));
        cml_release(barrier);
    }
}

ANYWHERE_TEST(a_close_frees_those_who_wait_and_those_who_come)
{
    cml_barrier *barrier = cml_barrier_new(3);
    Peer peer;
    peer_start_blocked(&peer, arrive, barrier);
    EXPECT_OK(cml_close(barrier));
    EXPECT_EQ(cml_close(barrier), CML_CLOSED);
    EXPECT_EQ(peer_join(&peer), CML_CLOSED);
    EXPECT_EQ(cml_barrier_wait(barrier), CML_CLOSED);
    cml_release(barrier);
}

SINGLE_TEST(bad_arguments_are_refused)
{
    EXPECT(cml_barrier_new(0) == NULL);
    EXPECT(cml_barrier_new((size_t)INT_MAX + 1) == NULL);
    EXPECT_EQ(cml_barrier_wait(NULL), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_barrier(NULL)), -EINVAL);
}

TEST(the_deadlock_report_names_the_barrier)
{
    cml_barrier *barrier = cml_barrier_new(2);
    EXPECT_STUCK(arrive, barrier, "waits for the other parties of the barrier");
    cml_release(barrier);
}

ANYWHERE_TEST(c7_a_party_that_has_passed_may_free_the_barrier)
{
    for (int round = 0; round < 200; round++) {
        cml_barrier *barrier = cml_barrier_new(2);
        Peer peer;
        peer_start(&peer, round % 2 ? arrive : arrive_twice_over, barrier);
        if (round % 4 < 2)
            settle();
        const int own = cml_barrier_wait(barrier);
        cml_release(barrier);
        EXPECT_EQ(own + peer_join(&peer), 1);
    }
}

enum { PARTIES = 4, PHASES = 500 };

typedef struct {
    cml_barrier *barrier;
    atomic_int numbers, leads;
    int reached[2][PARTIES]; /* plain: only the barrier orders their users */
} Team;

static int march(void *arg)
{
    Team *team = arg;
    const int number = team->numbers++;
    int leads = 0;
    for (int phase = 1; phase <= PHASES; phase++) {
        team->reached[phase % 2][number] = phase;
        leads += (int)sync_doggedly(cml_on_barrier(team->barrier), (unsigned)(phase + number));
        for (int other = 0; other < PARTIES; other++)
            EXPECT_EQ(team->reached[phase % 2][other], phase);
    }
    team->leads += leads;
    return CML_OK;
}

ANYWHERE_TEST(parties_that_often_give_up_still_pass_together)
{
    Team team = {.barrier = cml_barrier_new(PARTIES)};
    Peer peers[PARTIES];
    start_all(peers, PARTIES, march, &team);
    join_all(peers, PARTIES);
    EXPECT_EQ(team.leads, PHASES);
    cml_release(team.barrier);
}

static int pass_until_closed(void *barrier)
{
    int passes = 0;
    while (sync_doggedly(cml_on_barrier(barrier), (unsigned)passes) != CML_CLOSED)
        passes++;
    return passes;
}

ANYWHERE_TEST(more_threads_than_parties_pass_in_full_sets)
{
    cml_barrier *barrier = cml_barrier_new(3);
    Peer peers[4];
    start_all(peers, COUNT_OF(peers), pass_until_closed, barrier);
    int passes = 0;
    for (; passes < 200; passes++)
        EXPECT(cml_barrier_wait(barrier) >= 0);
    EXPECT_OK(cml_close(barrier));
    for (int i = 0; i < COUNT_OF(peers); i++)
        passes += peer_join(&peers[i]);
    EXPECT_EQ(passes % 3, 0);
    cml_release(barrier);
}
