/* Descriptors and the scheduler: R3 and R6. */
#include <sys/syscall.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static int run_isolated(cml_fn *fn, void *arg)
{
    return cml_run(fn, arg, &(cml_options){.workers = test_workers(), .isolated = true});
}

static void *write_late(void *fd)
{
    usleep(20000);
    EXPECT_EQ(write(*(const int *)fd, "x", 1), 1);
    return NULL;
}

static int read_adopted(void *fd)
{
    return (int)cml_read(adopted(*(const int *)fd), &(char){0}, 1);
}

static int await_foreign(void *fd)
{
    CML_TRY(cml_sync(cml_on_readable(*(const int *)fd)));
    return read_adopted(fd);
}

TEST(r3_a_wait_on_a_descriptor_is_no_deadlock)
{
    cml_fn *const waits[] = {read_adopted, await_foreign};
    for (int i = 0; i < COUNT_OF(waits); i++) {
        int fds[2];
        pthread_t writer;
        EXPECT_EQ(pipe(fds), 0);
        EXPECT_EQ(pthread_create(&writer, NULL, write_late, &fds[1]), 0);
        EXPECT_EQ(run_isolated(waits[i], &fds[0]), 1);
        EXPECT_EQ(pthread_join(writer, NULL), 0);
        close(fds[1]);
    }
}

static int lose_offers_then_hang(void *unused)
{
    const Link link = link_new(LINK_TCP);
    cml_io *io = NULL;
    const cml_address stalled[] = {address_of(staller_new()), address_of(staller_new())};
    const cml_connect_request request = {.out = &io, .addresses = stalled, .count = 2, .stagger = AN_HOUR};
    char line[8];
    const cml_event events[] = {
        cml_on_read(link.reader, line, 1),
        cml_on_readable(cml_io_fd(link.reader)),
        cml_on_accept(listener_new(), &io),
        cml_on_read_line(stream_on(link.writer), line, sizeof line),
        cml_on_connect(&request),
        cml_on_recv(cml_own(cml_chan_new(int, 0)), NULL),
        cml_on_recv(cml_own(cml_chan_new(int, 1)), NULL),
        cml_after(A_MOMENT),
    };
    EXPECT_CHOICE(cml_choose_n(events, COUNT_OF(events)), COUNT_OF(events) - 1, CML_OK);
    EXPECT_CHOICE(cml_try_choose_n(events, COUNT_OF(events) - 1), -1, CML_AGAIN);
    return wait_for_ever(unused);
}

TEST(r3_idle_descriptors_and_lost_offers_hide_no_deadlock)
{
    EXPECT_EQ(run_isolated(lose_offers_then_hang, NULL), CML_DEADLOCK);
}

static int expect_canceled_read(void *io)
{
    EXPECT_EQ(cml_read(io, &(char){0}, 1), CML_CANCELED);
    return CML_OK;
}

GREEN_TEST(r2_the_end_of_main_cancels_a_blocked_read)
{
    EXPECT_OK(cml_spawn(expect_canceled_read, link_new(LINK_TCP).reader));
    let_others_run();
}

static int echo(void *io)
{
    char bytes[64];
    ssize_t count = 0;
    while ((count = cml_read(io, bytes, sizeof bytes)) > 0)
        CML_TRY(cml_write_all(io, bytes, (size_t)count, NULL));
    return (int)count;
}

static void expect_echoes(void)
{
    const Link link = link_new(LINK_TCP);
    EXPECT_OK(cml_spawn(echo, link.reader));
    for (int i = 0; i < 10; i++) {
        write_text(link.writer, "ping");
        expect_text(link.writer, "ping");
    }
}

static int chatter(void *channel)
{
    IntChan chan = channel;
    for (int value = 0;;)
        CML_TRY(cml_choose(cml_on_send(chan, &value), cml_on_recv(chan, &value)).result);
}

static int read_for_ever(void *io)
{
    for (;;)
        CML_TRY(cml_read(io, &(char){0}, 1));
}

GREEN_TEST(r6_descriptors_are_served_beside_endless_hand_offs)
{
    IntChan chan = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(chatter, chan));
    EXPECT_OK(cml_spawn(chatter, chan));
    expect_echoes();
}

GREEN_TEST(r6_a_descriptor_that_is_always_ready_starves_nobody)
{
    const Link link = link_new(LINK_UNIX);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_OK(cml_spawn(read_for_ever, link.reader));
    expect_echoes();
}

static atomic_bool spinning, released;

static int read_then_spin(void *io)
{
    expect_text(io, "go");
    spinning = true;
    spin_until(&released);
    return CML_OK;
}

static int echo_beside_a_spinner(void *unused)
{
    (void)unused;
    const Link link = link_new(LINK_TCP);
    EXPECT_OK(cml_spawn(read_then_spin, link.reader));
    let_others_run();
    write_text(link.writer, "go");
    sleep_until(&spinning);
    expect_echoes();
    return set_flag(&released);
}

TEST(r6_descriptors_are_served_while_a_thread_that_one_woke_spins)
{
    EXPECT_OK(cml_run(echo_beside_a_spinner, NULL, &(cml_options){.workers = test_workers() + 1}));
}

GREEN_TEST(r6_an_idle_reactor_uses_no_cpu)
{
    expect_echoes();
    const Link hung_up = link_new(LINK_PIPE);
    EXPECT_BLOCKS(cml_on_read(hung_up.reader, &(char){0}, 1));
    write_text(hung_up.writer, "unread");
    EXPECT_OK(cml_close(hung_up.writer));
    let_others_run();
    const cml_time cpu = process_cpu_time();
    const int64_t sleeps = process_sleep_count();
    EXPECT_OK(cml_sleep(CML_MS(100)));
    EXPECT(process_cpu_time() - cpu < CML_MS(30));
    EXPECT(process_sleep_count() - sleeps < 50);
}

static int nap(void *unused)
{
    (void)unused;
    return usleep(200);
}

static void expect_timers_and_outside_wakes(void)
{
    expect_echoes();
    for (int i = 0; i < 30; i++) {
        const cml_time began = cml_now();
        EXPECT_OK(cml_sleep(CML_US(50)));
        EXPECT(cml_now() - began >= CML_US(50));
        EXPECT_OK(cml_blocking(nap, NULL));
    }
}

GREEN_TEST(timers_and_outside_threads_wake_the_worker_that_polls)
{
    expect_timers_and_outside_wakes();
}

GREEN_TEST(a_kernel_without_epoll_pwait2_serves_too)
{
    fail_system_call(SYS_epoll_pwait2, ENOSYS);
    expect_timers_and_outside_wakes();
}

GREEN_TEST(a_refused_registration_is_the_calls_status)
{
    const Link link = link_new(LINK_UNIX);
    fail_system_call(SYS_epoll_ctl, ENOSPC);
    EXPECT_EQ(cml_read(link.reader, &(char){0}, 1), -ENOSPC);
    EXPECT_EQ(cml_sync(cml_on_readable(cml_io_fd(link.reader))), -ENOSPC);
    write_text(link.writer, "still there");
    expect_text(link.reader, "still there");
}
