/* Whole calls, races, limits, custodians and ordered choices keep state in their callers' frames, or under biased
 * locks. Here they end in every way at once, and each frame is overwritten as soon as its call has returned. */
#include <stdatomic.h>

#include "support/harness.h"

enum { PLAYERS = 6, USUAL_ROUNDS = 150, SCRIBBLED_BYTES = 4096, CHANNELS = 3 };

typedef cml_chan(int) IntChan;

/* The channels and the custodian are constant while the players run. */
static IntChan channels[CHANNELS];
static cml_custodian *common;
static atomic_long balance; /* values sent, less values received */
static atomic_long things;  /* owned, and not yet released */

static uint32_t draw(uint32_t *seed, uint32_t bound)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 12) % bound;
}

static __attribute__((noinline)) void scribble(void)
{
    volatile char bytes[SCRIBBLED_BYTES];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)0xff;
    const int status = cml_yield();
    EXPECT(status == CML_OK || status == CML_CANCELED || status == CML_TIMEOUT);
    for (size_t i = 0; i < sizeof bytes; i++)
        EXPECT_EQ(bytes[i], (char)0xff);
}

static int exchange(void *seed)
{
    int value = 1;
    for (uint32_t left = 1 + draw(seed, 4); left > 0; left--) {
        const cml_choice choice = cml_choose_first(cml_on_recv(channels[draw(seed, CHANNELS)], &value),
                                                   cml_on_recv_n(channels[draw(seed, CHANNELS)], &value, 1),
                                                   cml_on_send_n(channels[draw(seed, CHANNELS)], &value, 1));
        if (choice.index < 0)
            return (int)choice.result;
        balance += choice.index == 2 ? 1 : -1;
    }
    return CML_OK;
}

static void release_thing(void *unused)
{
    (void)unused;
    things--;
}

static int own_and_exchange(void *seed)
{
    things++;
    EXPECT(cml_own_with(&things, release_thing));
    return exchange(seed);
}

static int contain(void *seed)
{
    return cml_contained(own_and_exchange, seed);
}

static int outlast_limit(void *seed)
{
    (void)exchange(seed);
    return (int)cml_sync(cml_never());
}

static int play(void *seed);

static int race_calls(void *seed)
{
    uint32_t seeds[] = {draw(seed, 1 << 20), draw(seed, 1 << 20)};
    cml_racer racers[] = {{.fn = play, .arg = &seeds[0]},
                          {.fn = play, .arg = &seeds[1], .delay = draw(seed, 2) * 5000}};
    return cml_race(racers, 2);
}

static int choose_calls(void *seed)
{
    uint32_t seeds[] = {draw(seed, 1 << 20), draw(seed, 1 << 20)};
    return (int)cml_choose(cml_on_return(play, &seeds[0]), cml_on_return(play, &seeds[1])).result;
}

static int play(void *seed)
{
    const cml_time limit = CML_US(draw(seed, 200));
    int status = CML_OK;
    switch (draw(seed, 7)) {
    case 0:
        status = cml_within(limit, race_calls, seed);
        break;
    case 1:
        status = cml_within(limit, choose_calls, seed);
        break;
    case 2:
        status = cml_within(limit, outlast_limit, seed);
        EXPECT(status == CML_TIMEOUT || status == CML_CANCELED);
        break;
    case 3:
        status = cml_with_custodian(common, play, seed);
        break;
    case 4:
        status = cml_within(limit, contain, seed);
        break;
    default:
        break;
    }
    scribble();
    return status;
}

static int play_rounds(void *seed)
{
    for (int64_t left = setting("CML_TEST_ROUNDS", USUAL_ROUNDS); left > 0; left--)
        (void)play(seed);
    return CML_OK;
}

static int spawn_players(cml_group *group, void *unused)
{
    (void)unused;
    for (uint32_t seed = 0; seed < PLAYERS; seed++)
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = sizeof seed}, play_rounds, &seed));
    return CML_OK;
}

GREEN_TEST(calls_that_end_in_every_way_lose_nothing_and_leave_their_frames_alone)
{
    channels[0] = cml_chan_new(int, 0);
    channels[1] = cml_chan_new(int, 1);
    channels[2] = cml_chan_new(int, CML_UNBOUNDED);
    common = cml_custodian_new();
    EXPECT_OK(cml_with_group(CML_TOGETHER, spawn_players, NULL));
    for (int i = 0, value = 0; i < CHANNELS; i++) {
        while (cml_try_recv(channels[i], &value) == CML_OK)
            balance--;
        cml_release(channels[i]);
    }
    cml_release(common);
    EXPECT_EQ(balance, 0);
    EXPECT_EQ(things, 0);
}
