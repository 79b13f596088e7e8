/* Counted objects and statuses of the user's own. */
#include <string.h>

#include "support/channels.h"
#include "support/process.h"

typedef struct {
    CML_OBJECT_HEADER;
    const char *failure; /* what the callbacks fail with, if anything */
    _Alignas(64) char bytes[100];
} Thing;

static void note(const Thing *thing, const char *step)
{
    trace((void *)(uintptr_t)step);
    EXPECT_OK(cml_sleep(0)); /* shielded */
    if (thing->failure)
        cml_fail("%s", thing->failure);
}

static void note_close(void *thing)
{
    note(thing, "c");
}

static void note_destroy(void *thing)
{
    note(thing, "d");
}

static const cml_object_type thing_type = {.destroy = note_destroy, .close = note_close};

ANYWHERE_TEST(an_object_is_zeroed_aligned_and_destroyed_by_its_last_release)
{
    Thing *thing = cml_object_new(Thing, &thing_type);
    EXPECT((uintptr_t)thing->bytes % 64 == 0 && memcmp(thing->bytes, (char[100]){0}, sizeof thing->bytes) == 0);
    EXPECT(cml_named(cml_retain(thing), "a thing") == thing);
    cml_release(thing);
    EXPECT_OK(cml_close(thing));
    EXPECT_EQ(cml_close(thing), CML_CLOSED);
    trace("-");
    cml_release(thing);
    EXPECT_TRACE("c - d");
}

static int own_thing(void *type)
{
    EXPECT(cml_own(cml_object_new(Thing, type)));
    return CML_OK;
}

static int contain_thing(void *type)
{
    return cml_contained(own_thing, type);
}

GREEN_TEST(u2_a_shutdown_closes_and_releases_even_for_a_canceled_thread)
{
    cml_object_type type = thing_type;
    EXPECT_OK(call_interrupted(CML_CANCELED, contain_thing, &type));
    type.close = NULL;
    EXPECT_OK(contain_thing(&type));
    EXPECT_TRACE("c d d");
}

static int close_failing_thing(void *unused)
{
    (void)unused;
    Thing *thing = cml_own(cml_object_new(Thing, &thing_type));
    thing->failure = "broken";
    return cml_close(thing);
}

TEST(r4_callbacks_that_fail_run_once_and_leak_nothing)
{
    stderr_capture_begin();
    EXPECT_EQ(test_run(close_failing_thing, NULL), CML_FAILED);
    EXPECT_CONTAINS(stderr_capture_end(), "broken");
    EXPECT_TRACE("c d");
}

static bool is_always_ready(const void *object, int64_t request)
{
    (void)object;
    (void)request;
    return true;
}

SINGLE_TEST(m1_bad_input_gets_a_status)
{
    Thing *plain = cml_object_new(Thing, NULL);
    EXPECT_EQ(cml_close(plain), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_object(plain, 0, NULL)), -EINVAL);
    EXPECT_EQ(cml_object_update(plain, NULL, NULL), -EINVAL);
    cml_release(plain);
    plain = NULL;
    EXPECT_EQ(cml_sync(cml_on_object(plain, 0, NULL)), -EINVAL);
    EXPECT(!cml_object_new(Thing, &(cml_object_type){.is_ready = is_always_ready}));
    EXPECT(!cml_object_new_raw(SIZE_MAX, sizeof thing_type, "", &thing_type));
}

SINGLE_TEST(the_type_can_grow_under_a_linked_program)
{
    const size_t older_size = offsetof(cml_object_type, close);
    Thing *thing = cml_object_new_raw(sizeof(Thing), older_size, "", &thing_type);
    EXPECT_EQ(cml_close(thing), -EINVAL);
    cml_release(thing);

    struct {
        cml_object_type known;
        void (*unknown)(void *);
    } newer = {thing_type, NULL};
    thing = cml_object_new_raw(sizeof(Thing), sizeof newer, "", &newer.known);
    cml_release(thing);
    EXPECT_TRACE("d d");
    newer.unknown = note_close;
    EXPECT(!cml_object_new_raw(sizeof(Thing), sizeof newer, "", &newer.known));
}

SINGLE_TEST(a_defined_status_keeps_a_copy_of_its_first_message)
{
    char message[] = "Quota is spent";
    ck_assert_str_eq(cml_strerror(-10001), "Unknown status");
    EXPECT_OK(cml_status_define(-10001, message));
    EXPECT_OK(cml_status_define(-10001, message));
    message[0] = 'X';
    EXPECT_EQ(cml_status_define(-10001, message), -EEXIST);
    ck_assert_str_eq(cml_strerror(-10001), "Quota is spent");
    ck_assert_str_eq(cml_strerror(-10001 - 256), "Unknown status");
    const int reserved[] = {1, CML_OK, -EIO, CML_CLOSED, CML_WANT_WRITE};
    for (int i = 0; i < COUNT_OF(reserved); i++)
        EXPECT_EQ(cml_status_define(reserved[i], message), -EINVAL);
    EXPECT_EQ(cml_status_define(-10002, NULL), -EINVAL);
}

/* Returns how many of the statuses got this caller's message. */
static int define_many(void *message)
{
    int defined = 0;
    for (int status = -10000; status > -12000; status--) {
        const int result = cml_status_define(status, message);
        EXPECT_EQ(result, strcmp(cml_strerror(status), message) == 0 ? CML_OK : -EEXIST);
        defined += result == CML_OK;
    }
    return defined;
}

ANYWHERE_TEST(of_rival_definitions_exactly_one_stands)
{
    Peer rival;
    peer_start(&rival, define_many, "theirs");
    const int ours = define_many("ours");
    EXPECT_EQ(ours + peer_join(&rival), 2000);
}
