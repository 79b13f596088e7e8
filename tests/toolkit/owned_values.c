/* Values that own something, in broadcasts, MVars and ivars: each reference is given up exactly once. */
#include <stdlib.h>

#include "waits.h"

typedef struct {
    int number; /* plain: only the library orders its writer and its readers */
    atomic_size_t references;
} Note;

typedef cml_chan(Note *) NoteChan;

static atomic_int notes_alive;

static Note *note_new(int number)
{
    Note *note = malloc(sizeof *note);
    EXPECT(note != NULL);
    note->number = number;
    atomic_init(&note->references, 1);
    notes_alive++;
    return note;
}

static void note_drop(void *value)
{
    Note *note = *(Note **)value;
    if (note && --note->references == 0) {
        free(note);
        notes_alive--;
    }
}

static NoteChan broadcast_of_notes(size_t capacity)
{
    return cml_broadcast_new_counted(Note *, capacity, references, note_drop);
}

static void send_note(NoteChan chan, int number)
{
    Note *note = note_new(number);
    EXPECT_OK(cml_send(chan, note));
}

ANYWHERE_TEST(each_subscription_owns_one_reference)
{
    NoteChan chan = broadcast_of_notes(CML_UNBOUNDED);
    NoteChan reader = cml_subscribe(chan);
    NoteChan discarder = cml_subscribe(chan);
    NoteChan closer = cml_subscribe(chan);
    NoteChan leaver = cml_subscribe(chan);
    send_note(chan, 1);
    EXPECT_OK(cml_send(chan, NULL));
    Note *note = NULL;
    EXPECT_OK(cml_recv(reader, &note));
    EXPECT_EQ(note->references, 4);
    EXPECT_OK(cml_recv(discarder, NULL));
    EXPECT_EQ(note->references, 3);
    EXPECT_OK(cml_close(closer));
    EXPECT_EQ(note->references, 2);
    cml_release(leaver);
    cml_release(closer);
    cml_release(discarder);
    cml_release(reader);
    cml_release(chan);
    EXPECT_EQ(note->references, 1);
    note_drop(&note);
    EXPECT_EQ(notes_alive, 0);
}

ANYWHERE_TEST(a_value_for_nobody_is_dropped_and_a_refused_one_is_not)
{
    NoteChan chan = broadcast_of_notes(1);
    send_note(chan, 1);
    Note *batch[] = {note_new(2), note_new(3), note_new(4)};
    EXPECT_EQ(cml_send_n(chan, batch, 3), 3);
    EXPECT_EQ(notes_alive, 0);

    NoteChan subscriptions[] = {cml_subscribe(chan), cml_subscribe(chan)};
    send_note(chan, 5);
    Note *refused = note_new(6);
    EXPECT_EQ(cml_try_send(chan, refused), CML_AGAIN);
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(cml_send(chan, refused), CML_CLOSED);
    EXPECT_EQ(refused->references, 1);
    note_drop(&refused);
    cml_release(chan);
    cml_release(subscriptions[0]);
    cml_release(subscriptions[1]);
    EXPECT_EQ(notes_alive, 0);
    EXPECT(cml_broadcast_new_counted(Note *, 1, references, NULL) == NULL);
}

enum { NOTES = 3000, BATCH = 5 };

static int send_notes(void *chan)
{
    for (int number = 0; number < NOTES; number += BATCH + 1) {
        Note *batch[BATCH + 1];
        for (int i = 0; i <= BATCH; i++)
            batch[i] = note_new(number + i);
        EXPECT_OK(cml_send_all((NoteChan)chan, batch, BATCH, NULL));
        EXPECT_OK(sync_doggedly(cml_on_send((NoteChan)chan, &batch[BATCH]), (unsigned)number));
    }
    return cml_close((NoteChan)chan);
}

/* Each visit sees a stretch with no gap. */
static int come_and_go(void *chan)
{
    for (unsigned visit = 0; !cml_chan_is_closed((NoteChan)chan); visit++) {
        NoteChan subscription = cml_subscribe((NoteChan)chan);
        Note *note = NULL;
        for (int i = 0, first = 0; i <= (int)(visit % 9); i++) {
            if (sync_doggedly(cml_on_recv(subscription, &note), visit) != CML_OK)
                break;
            first = i == 0 ? note->number : first;
            EXPECT_EQ(note->number, first + i);
            note_drop(&note);
        }
        if (visit % 2)
            EXPECT_OK(cml_close(subscription));
        cml_release(subscription);
    }
    return CML_OK;
}

AT_EACH_BUFFER(ANYWHERE_TEST, subscribers_that_come_and_go_leak_nothing)
{
    NoteChan chan = broadcast_of_notes(capacity);
    Peer peers[4];
    for (int i = 1; i < COUNT_OF(peers); i++)
        peer_start_blocked(&peers[i], come_and_go, chan);
    peer_start(&peers[0], send_notes, chan);
    join_all(peers, COUNT_OF(peers));
    EXPECT_EQ(notes_alive, 0);
    cml_release(chan);
}

static void drop_and_fail_on_two(void *value)
{
    const int number = (*(Note **)value)->number;
    note_drop(value);
    if (number == 2)
        cml_fail("a drop failed");
}

static int abandon_three_notes(void *chan)
{
    NoteChan subscription = cml_subscribe((NoteChan)chan);
    for (int number = 1; number <= 3; number++)
        send_note(chan, number);
    cml_release(subscription);
    return CML_OK;
}

TEST(a_drop_that_fails_leaves_no_value_or_cursor_behind)
{
    NoteChan chan = cml_broadcast_new_counted(Note *, 3, references, drop_and_fail_on_two);
    stderr_capture_begin();
    const int status = test_run(abandon_three_notes, chan);
    EXPECT_CONTAINS(stderr_capture_end(), "a drop failed");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_EQ(notes_alive, 0);
    EXPECT_EQ(cml_chan_length(chan), 0);
    cml_release(chan);
}

ANYWHERE_TEST(an_mvar_drops_what_is_taken_into_null_or_left_inside)
{
    cml_mvar(Note *) mvar = cml_mvar_new_drop(Note *, note_drop);
    Note *notes[] = {note_new(1), note_new(2), note_new(3)};
    EXPECT_OK(cml_mvar_put(mvar, notes[0]));
    EXPECT_OK(cml_mvar_read(mvar, NULL));
    EXPECT_EQ(notes_alive, 3);
    EXPECT_OK(cml_mvar_take(mvar, NULL));
    EXPECT_EQ(notes_alive, 2);
    EXPECT_OK(cml_mvar_put(mvar, notes[1]));
    EXPECT_OK(cml_mvar_swap(mvar, &notes[2]));
    cml_release(mvar);
    EXPECT_EQ(notes_alive, 1);
    EXPECT_EQ(notes[2]->number, 2);
    note_drop(&notes[2]);
    cml_release(cml_mvar_new_drop(Note *, trace));
    EXPECT_TRACE("");
}

static int borrow_and_release(void *arg)
{
    cml_ivar(Note *) ivar = arg;
    Note *note = NULL;
    EXPECT_OK(cml_ivar_read(ivar, NULL));
    EXPECT_OK(cml_ivar_read(ivar, &note));
    EXPECT_EQ(note->number, 1);
    cml_release(ivar);
    return CML_OK;
}

ANYWHERE_TEST(an_ivar_drops_its_value_with_the_last_reference)
{
    cml_ivar(Note *) ivar = cml_ivar_new_drop(Note *, note_drop);
    Peer readers[4];
    for (int i = 0; i < COUNT_OF(readers); i++)
        peer_start(&readers[i], borrow_and_release, cml_retain(ivar));
    Note *notes[] = {note_new(1), note_new(2)};
    cml_ivar_put(ivar, notes[0]);
    EXPECT_EQ(cml_ivar_try_put(ivar, notes[1]), CML_ALREADY);
    cml_release(ivar);
    join_all(readers, COUNT_OF(readers));
    EXPECT_EQ(notes_alive, 1);
    note_drop(&notes[1]);
    cml_release(cml_ivar_new_drop(Note *, trace));
    EXPECT_TRACE("");
}
