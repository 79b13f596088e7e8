/* Operations on descriptors that the test owns. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

/* Stands in for another library, which moves one byte a call and so never drains the descriptor. */
typedef struct {
    int fds[2];
    cml_borrowed *borrowed; /* fds[0] */
    int wanted, moved;
} Library;

static Library library_new(int wanted)
{
    Library library = {.wanted = wanted};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, library.fds), 0);
    EXPECT_OK(cml_borrow(&library.borrowed, library.fds[0]));
    return library;
}

static int note_progress(Library *library, ssize_t count)
{
    if (count == 0 || (count < 0 && errno != EAGAIN))
        return -EIO;
    library->moved += count > 0;
    return library->moved == library->wanted ? library->moved : CML_AGAIN;
}

static int read_byte(void *library)
{
    return note_progress(library, recv(((Library *)library)->fds[0], &(char){0}, 1, MSG_DONTWAIT));
}

static int write_byte(void *library)
{
    return note_progress(library, send(((Library *)library)->fds[0], "x", 1, MSG_DONTWAIT));
}

static cml_event on_message(Library *library)
{
    return cml_on_operation(library->borrowed, CML_WANT_READ, read_byte, library);
}

/* Sends the bytes while a peer waits for the message. */
static void expect_message_after(Library *library, size_t size)
{
    const cml_event event = on_message(library);
    Peer reader;
    start_waiting(&reader, &event);
    EXPECT_EQ(write(library->fds[1], "0123456789", size), size);
    EXPECT_EQ(peer_join(&reader), library->wanted);
}

GREEN_TEST(e8_a_lost_operation_keeps_its_progress_and_need_not_drain)
{
    Library library = library_new(10);
    EXPECT_EQ(write(library.fds[1], "abc", 3), 3);
    while (library.moved < 3)
        EXPECT_BLOCKS(on_message(&library));
    expect_message_after(&library, 7);
    EXPECT_EQ(fcntl(library.fds[0], F_GETFL) & O_NONBLOCK, 0);
    cml_release(library.borrowed);
    EXPECT_EQ(write(library.fds[0], "x", 1), 1);
}

GREEN_TEST(a_write_waits_for_room)
{
    Library library = library_new(3000);
    const cml_event event = cml_on_operation(cml_own(library.borrowed), CML_WANT_WRITE, write_byte, &library);
    EXPECT_BLOCKS(event);
    Peer writer;
    start_waiting(&writer, &event);
    discard_bytes(adopted(library.fds[1]), 3000);
    EXPECT_EQ(peer_join(&writer), 3000);
}

ONE_WORKER_TEST(waits_need_no_registration_and_no_descriptor)
{
    Library library = library_new(0);
    const int descriptors = open_descriptors();
    cml_borrowed *second = NULL;
    EXPECT_OK(cml_borrow(&second, library.fds[0]));
    EXPECT_EQ(open_descriptors(), descriptors);
    cml_release(second);
    fail_system_call(SYS_epoll_ctl, ENOSPC);
    for (library.wanted = 1; library.wanted < 4; library.wanted++)
        expect_message_after(&library, 1);
    cml_release(library.borrowed);
}

GREEN_TEST(other_waits_on_the_number_do_not_disturb_a_borrow)
{
    Library library = library_new(1);
    EXPECT_BLOCKS(cml_on_readable(library.fds[0]));
    EXPECT_BLOCKS(cml_on_read(adopted(library.fds[0]), &(char){0}, 1));
    expect_message_after(&library, 1);
    cml_release(library.borrowed);
}

GREEN_TEST(a_late_release_spares_the_next_owner_of_the_number)
{
    const Library old = library_new(1);
    close(old.fds[0]);
    close(old.fds[1]);
    Library library = library_new(1);
    EXPECT_EQ(library.fds[0], old.fds[0]);
    cml_release(old.borrowed);
    expect_message_after(&library, 1);
    cml_release(library.borrowed);
}

/* Its wait and its callbacks alert the thread, which must not keep the choice from parking. */
static int never_finish(void *calls)
{
    ++*(int *)calls;
    EXPECT_EQ(cml_sleep(0), CML_CANCELED);
    return CML_AGAIN;
}

ONE_WORKER_TEST(r6_a_step_that_stays_busy_starves_nobody_and_an_idle_one_sleeps)
{
    const Library library = library_new(0);
    atomic_bool has_run = false;
    int calls = 0;
    const cml_event event = cml_on_operation(cml_own(library.borrowed), CML_WANT_READ, never_finish, &calls);
    EXPECT_BLOCKS(event);
    EXPECT(calls < 10);
    EXPECT_EQ(write(library.fds[1], "x", 1), 1);
    EXPECT_OK(cml_spawn(set_flag, &has_run));
    EXPECT_CHOICE(cml_choose(event, cml_after(CML_MS(5))), 1, CML_OK);
    EXPECT(has_run);
    EXPECT_EQ(cml_within(CML_MS(1), sync_event, &(cml_event[]){event}), CML_TIMEOUT);
}

static int borrow_and_leave(void *library)
{
    *(Library *)library = library_new(1);
    return CML_OK;
}

TEST(a_borrow_works_only_in_its_run_but_may_outlive_it)
{
    Library library;
    EXPECT_OK(test_run(borrow_and_leave, &library));
    cml_event event = on_message(&library);
    EXPECT_EQ(cml_sync(event), CML_NO_RUN);
    EXPECT_EQ(test_run(sync_event, &event), CML_NO_RUN);
    cml_release(library.borrowed);
    EXPECT_EQ(cml_borrow(&library.borrowed, library.fds[0]), CML_NO_RUN);
}

GREEN_TEST(m1_bad_input_gets_a_status)
{
    Library library = library_new(1);
    cml_borrowed *borrowed = NULL;
    EXPECT_EQ(cml_borrow(NULL, library.fds[0]), -EINVAL);
    EXPECT_EQ(cml_borrow(&borrowed, -1), -EBADF);
    EXPECT_EQ(cml_borrow(&borrowed, INT32_MAX), -EBADF);
    EXPECT_EQ(cml_borrow(&borrowed, open("/dev/null", O_RDONLY)), -EPERM);
    EXPECT_EQ(cml_sync(cml_on_operation(borrowed, CML_WANT_READ, read_byte, &library)), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_operation(library.borrowed, 0, read_byte, &library)), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_operation(library.borrowed, CML_WANT_READ, NULL, NULL)), -EINVAL);
    cml_release(library.borrowed);
}
