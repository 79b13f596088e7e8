/* C6: an ivar is written once and read any number of times. */
#include <signal.h>
#include <string.h>

#include "support/channels.h"
#include "support/process.h"

static int read_value(void *ivar)
{
    int value = UNTOUCHED;
    EXPECT_OK(cml_ivar_read((IntIvar)ivar, &value));
    return value;
}

static int choose_value(void *ivar)
{
    int value = UNTOUCHED;
    EXPECT_CHOICE(cml_choose(cml_after(AN_HOUR), cml_on_ivar((IntIvar)ivar, &value)), 1, CML_OK);
    return value;
}

static int branch_to_value(void *ivar)
{
    return (int)cml_choose(cml_never(), cml_branch(read_value, ivar)).result;
}

static cml_fn *const readers[] = {read_value, choose_value, branch_to_value};

ANYWHERE_TEST(c6_a_written_ivar_is_read_any_number_of_times)
{
    IntIvar ivar = cml_ivar_new(int);
    cml_ivar_put(ivar, 42);
    for (int i = 0; i < 1000; i++) {
        EXPECT_EQ(readers[i % COUNT_OF(readers)](ivar), 42);
        EXPECT_OK(cml_ivar_read(ivar, NULL));
    }
    cml_release(ivar);
}

ANYWHERE_TEST(c6_an_unwritten_ivar_is_not_ready)
{
    IntIvar ivar = cml_ivar_new(int);
    int value = UNTOUCHED;
    EXPECT(!is_ready(cml_on_ivar(ivar, &value)));
    EXPECT_EQ(cml_sync_for(cml_on_ivar(ivar, &value), CML_MS(1)), CML_TIMEOUT);
    cml_ivar_put(ivar, 1);
    EXPECT_EQ(value, UNTOUCHED);
    cml_release(ivar);
}

ANYWHERE_TEST(c6_either_write_wakes_every_reader)
{
    for (int by_try = 0; by_try < 2; by_try++) {
        IntIvar ivar = cml_ivar_new(int);
        Peer peers[30];
        for (int i = 0; i < COUNT_OF(peers); i++)
            peer_start_blocked(&peers[i], readers[i % COUNT_OF(readers)], ivar);
        for (int i = 0; i < COUNT_OF(peers); i++)
            EXPECT(!peers[i].finished);
        if (by_try)
            EXPECT_OK(cml_ivar_try_put(ivar, 42));
        else
            cml_ivar_put(ivar, 42);
        for (int i = 0; i < COUNT_OF(peers); i++)
            EXPECT_EQ(peer_join(&peers[i]), 42);
        cml_release(ivar);
    }
}

ANYWHERE_TEST(c6_a_second_try_put_gives_already_and_changes_nothing)
{
    IntIvar ivar = cml_ivar_new(int);
    EXPECT_OK(cml_ivar_try_put(ivar, 1));
    EXPECT_EQ(cml_ivar_try_put(ivar, 2), CML_ALREADY);
    EXPECT_EQ(read_value(ivar), 1);
    cml_release(ivar);
}

static int put_twice(void *arg)
{
    IntIvar ivar = arg;
    cml_ivar_put(ivar, 1);
    cml_ivar_put(ivar, 2);
    harness_fail(__FILE__, __LINE__, "the second put returned");
}

static int outlive_a_double_put(void *ivar)
{
    cml_group *group = cml_own(cml_group_new(CML_INDEPENDENT));
    EXPECT_OK(cml_group_spawn(group, put_twice, ivar));
    EXPECT_EQ(cml_group_wait(group), CML_FAILED);
    return CML_OK;
}

TEST(c6_a_second_put_fails_its_thread_and_keeps_the_first_value)
{
    IntIvar ivar = cml_ivar_new(int);
    stderr_capture_begin();
    const int status = test_run(outlive_a_double_put, ivar);
    const char *printed = stderr_capture_end();
    EXPECT_EQ(status, CML_FAILED);
    EXPECT(strstr(printed, "ivar") != NULL);
    EXPECT(strstr(cml_run_error(), "ivar") != NULL);
    EXPECT_EQ(read_value(ivar), 1);
    cml_release(ivar);
}

DECLARE_TEST(c6_a_second_put_aborts_an_outside_thread, false, SIGABRT)
{
    stderr_capture_begin();
    put_twice(cml_ivar_new(int));
}

/* Racing writers, and a value too large to be copied in one step. */

enum { RACED_IVARS = 3000 };

typedef struct {
    unsigned char bytes[333];
} Page;

typedef struct {
    cml_ivar(Page) ivars[RACED_IVARS];
    unsigned char winners[RACED_IVARS];
    atomic_uchar last_mark;
} Race;

static unsigned char read_whole_mark(cml_ivar(Page) ivar)
{
    Page page;
    EXPECT_OK(cml_ivar_read(ivar, &page));
    EXPECT(memcmp(page.bytes, page.bytes + 1, sizeof page.bytes - 1) == 0);
    return page.bytes[0];
}

static int write_each(void *arg)
{
    Race *race = arg;
    const unsigned char mark = ++race->last_mark;
    Page page;
    memset(&page, mark, sizeof page);
    for (int i = 0; i < RACED_IVARS; i++) {
        const int status = cml_ivar_try_put(race->ivars[i], page);
        EXPECT_EQ(status, read_whole_mark(race->ivars[i]) == mark ? CML_OK : CML_ALREADY);
        if (status == CML_OK)
            race->winners[i] = mark;
    }
    return CML_OK;
}

ANYWHERE_TEST(c6_of_racing_writes_exactly_one_is_seen_whole)
{
    static Race race;
    for (int i = 0; i < RACED_IVARS; i++)
        race.ivars[i] = cml_ivar_new(Page);
    Peer writers[3];
    for (int i = 0; i < COUNT_OF(writers); i++)
        peer_start(&writers[i], write_each, &race);
    unsigned char seen[RACED_IVARS];
    for (int i = 0; i < RACED_IVARS; i++)
        seen[i] = read_whole_mark(race.ivars[i]);
    for (int i = 0; i < COUNT_OF(writers); i++)
        EXPECT_OK(peer_join(&writers[i]));
    for (int i = 0; i < RACED_IVARS; i++) {
        EXPECT_EQ(seen[i], race.winners[i]);
        cml_release(race.ivars[i]);
    }
}

/* Each side waits for what the other is about to write, so one lost wake-up hangs both. */

enum { RALLY = 2000 };

typedef struct {
    IntIvar ivars[RALLY];
    int strokes; /* plain: only the ivars order its writers */
} Rally;

static void play_from(Rally *rally, int first)
{
    for (int i = first; i < RALLY; i += 2) {
        if (i > 0)
            EXPECT_EQ(readers[i % COUNT_OF(readers)](rally->ivars[i - 1]), i - 1);
        EXPECT_EQ(rally->strokes++, i);
        cml_ivar_put(rally->ivars[i], i);
    }
}

static int play_odd_strokes(void *rally)
{
    play_from(rally, 1);
    return CML_OK;
}

ANYWHERE_TEST(c6_a_write_that_races_a_reader_wakes_it_and_publishes)
{
    static Rally rally;
    for (int i = 0; i < RALLY; i++)
        rally.ivars[i] = cml_ivar_new(int);
    Peer peer;
    peer_start(&peer, play_odd_strokes, &rally);
    play_from(&rally, 0);
    EXPECT_OK(peer_join(&peer));
    for (int i = 0; i < RALLY; i++)
        cml_release(rally.ivars[i]);
}
