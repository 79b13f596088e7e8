/* Child processes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static const cml_process_options piped = {.input.kind = CML_STDIO_PIPE, .output.kind = CML_STDIO_PIPE};
static const char *const sleeper[] = {"sleep", "60", NULL};

static cml_process *shell(const char *script, const cml_process_options *options)
{
    cml_process *process = NULL;
    EXPECT_OK(cml_process_start(&process, (const char *[]){"sh", "-c", script, NULL}, options));
    return cml_own(process);
}

static void expect_no_child(void)
{
    EXPECT_EQ(waitpid(-1, NULL, WNOHANG), -1);
    EXPECT_EQ(errno, ECHILD);
}

GREEN_TEST(the_end_is_an_event_for_any_number_of_waiters)
{
    cml_process *process = shell("read code; exit $code", &piped);
    const cml_event end = cml_on_exit(process);
    Peer waiters[3];
    for (int i = 0; i < COUNT_OF(waiters); i++)
        start_waiting(&waiters[i], &end);
    EXPECT_BLOCKS(end);
    write_text(cml_process_input(process), "255\n");
    for (int i = 0; i < COUNT_OF(waiters); i++)
        EXPECT_EQ(peer_join(&waiters[i]), 255);
    lose(end);
    EXPECT_EQ(cml_process_wait(process), 255);
    EXPECT_EQ(cml_process_signal(process, SIGTERM), CML_CLOSED);
    expect_no_child();
}

GREEN_TEST(a_signal_ends_a_child_and_shows_in_its_result)
{
    cml_process *process = shell("exec sleep 60", NULL);
    EXPECT(cml_process_id(process) > 0 && !cml_process_input(process) && !cml_process_output(process));
    EXPECT_OK(cml_process_signal(process, SIGTERM));
    EXPECT_EQ(cml_process_wait(process), CML_SIGNALED + SIGTERM);
}

GREEN_TEST(more_than_a_pipe_holds_goes_through_a_child)
{
    enum { BULK = 1 << 20 };
    cml_process *process = shell("exec cat", &piped);
    Peer reader;
    peer_start(&reader, read_pattern, cml_process_output(process));
    EXPECT_OK(cml_write_all(cml_process_input(process), pattern_new(BULK), BULK, NULL));
    EXPECT_OK(cml_close(cml_process_input(process)));
    EXPECT_EQ(peer_join(&reader), BULK);
    EXPECT_EQ(cml_process_wait(process), 0);
}

GREEN_TEST(errors_go_apart_or_with_the_output)
{
    const char *script = "echo out; echo err >&2; cat";
    cml_process_options options = {{CML_STDIO_NULL, 0}, {CML_STDIO_PIPE, 0}, .errors.kind = CML_STDIO_PIPE};
    cml_process *process = shell(script, &options);
    expect_text(cml_process_output(process), "out\n");
    expect_text(cml_process_errors(process), "err\n");
    expect_end(cml_process_output(process));
    options.errors.kind = CML_STDIO_OUTPUT;
    expect_text(cml_process_output(shell(script, &options)), "out\nerr\n");
}

GREEN_TEST(a_given_descriptor_makes_a_pipeline)
{
    int fds[2];
    EXPECT_EQ(pipe2(fds, O_CLOEXEC), 0);
    shell("echo quiet", &(cml_process_options){.output = {CML_STDIO_FD, fds[1]}});
    cml_process *last =
        shell("tr a-z A-Z", &(cml_process_options){.input = {CML_STDIO_FD, fds[0]}, .output.kind = CML_STDIO_PIPE});
    EXPECT_EQ(close(fds[0]) + close(fds[1]), 0);
    expect_text(cml_process_output(last), "QUIET\n");
}

GREEN_TEST(a_child_can_wait_on_a_pipe_of_the_librarys)
{
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    EXPECT_OK(cml_pipe(&reader, &writer));
    const cml_process_options options = {.input = {CML_STDIO_FD, cml_io_fd(cml_own(reader))},
                                         .output.kind = CML_STDIO_PIPE};
    cml_process *process = shell("exec cat", &options);
    for (int i = 0; i < 3; i++) { /* cat finds the pipe empty after each echo */
        write_text(writer, "echo");
        expect_text(cml_process_output(process), "echo");
        let_others_run();
    }
    cml_release(writer);
    EXPECT_EQ(cml_process_wait(process), 0);
}

GREEN_TEST(pipes_reach_a_child_though_the_parents_input_is_closed)
{
    open_descriptors();
    close(STDIN_FILENO);
    cml_process *process = shell("read word; echo $word", &piped);
    write_text(cml_process_input(process), "word\n");
    expect_text(cml_process_output(process), "word\n");
}

GREEN_TEST(arguments_directory_and_environment_arrive_as_given)
{
    cml_process_options options = piped;
    options.directory = "/";
    options.environment = (const char *[]){"WORD=two words", NULL};
    cml_process *process = NULL;
    const char *argv[] = {"sh", "-c", "echo \"$(pwd)|$WORD|$HOME|$0\"", "$not; *split", NULL};
    EXPECT_OK(cml_process_start(&process, argv, &options));
    expect_text(cml_process_output(cml_own(process)), "/|two words||$not; *split\n");
}

GREEN_TEST(a_child_has_the_default_sigpipe)
{
    signal(SIGPIPE, SIG_IGN);
    cml_process *process = shell("exec yes", &piped);
    EXPECT_OK(cml_close(cml_process_output(process)));
    EXPECT_EQ(cml_process_wait(process), CML_SIGNALED + SIGPIPE);
    EXPECT_EQ(cml_write(cml_process_input(process), "x", 1), -EPIPE);
}

GREEN_TEST(a_start_that_fails_leaves_nothing)
{
    const int before = open_descriptors();
    cml_process *process = NULL;
    EXPECT_EQ(cml_process_start(&process, (const char *[]){"/nonexistent", NULL}, &piped), -ENOENT);
    EXPECT_EQ(cml_process_start(&process, (const char *[]){"/dev/null", NULL}, &piped), -EACCES);
    EXPECT_EQ(cml_process_start(&process, (const char *[]){NULL}, &piped), -EINVAL);
    EXPECT_EQ(cml_process_start(&process, sleeper, &(cml_process_options){.directory = "/nonexistent"}), -ENOENT);
    EXPECT_EQ(cml_process_start(&process, sleeper, &(cml_process_options){.errors = {CML_STDIO_FD, -1}}), -EBADF);
    EXPECT_EQ(cml_process_start(&process, sleeper, &(cml_process_options){.input.kind = CML_STDIO_OUTPUT}), -EINVAL);
    fail_system_call(SYS_pidfd_open, EMFILE);
    EXPECT_EQ(cml_process_start(&process, sleeper, &piped), -EMFILE);
    EXPECT(process == NULL);
    EXPECT_EQ(process_descriptor_count(), before);
    expect_no_child();
}

static int start_owned_sleeper(void *out)
{
    *(cml_process **)out = cml_retain(shell("exec sleep 60", &piped));
    return CML_OK;
}

GREEN_TEST(u2_a_shutdown_kills_and_reaps)
{
    cml_process *process = NULL;
    EXPECT_OK(cml_contained(start_owned_sleeper, &process));
    expect_no_child();
    EXPECT_EQ(cml_process_wait(cml_own(process)), CML_SIGNALED + SIGKILL);
    EXPECT_EQ(cml_read(cml_process_output(process), &(char){0}, 1), CML_CLOSED);
}

static int start_unowned_sleeper(void *out)
{
    return cml_process_start(out, sleeper, &piped);
}

static int release_process(void *process)
{
    cml_release((cml_process *)process);
    return CML_OK;
}

GREEN_TEST(k1_an_interrupted_thread_starts_no_child_but_can_release_one)
{
    cml_process *process = NULL;
    EXPECT_EQ(call_interrupted(CML_CANCELED, start_unowned_sleeper, &process), CML_CANCELED);
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, start_unowned_sleeper, &process), CML_TIMEOUT);
    expect_no_child();
    EXPECT_OK(start_unowned_sleeper(&process));
    EXPECT_OK(call_interrupted(CML_CANCELED, release_process, process));
    expect_no_child();
}

static atomic_bool is_pool_full, may_leave_pool;

static int occupy_pool(void *unused)
{
    (void)unused;
    is_pool_full = true;
    while (!may_leave_pool)
        usleep(100);
    return CML_OK;
}

static int fill_pool(void *unused)
{
    return cml_blocking(occupy_pool, unused);
}

static int use_children_beside_full_pool(void *unused)
{
    cml_process *process = NULL;
    EXPECT_OK(start_unowned_sleeper(&process));
    EXPECT_OK(cml_spawn(fill_pool, unused));
    sleep_until(&is_pool_full);
    EXPECT_EQ(cml_within(CML_MS(2), start_unowned_sleeper, &(cml_process *){NULL}), CML_TIMEOUT);
    cml_release(process);
    expect_no_child();
    return set_flag(&may_leave_pool);
}

TEST(k4_a_full_pool_holds_up_neither_a_limited_start_nor_a_release)
{
    const cml_options options = {.workers = test_workers(), .blocking_threads = 1};
    EXPECT_OK(cml_run(use_children_beside_full_pool, NULL, &options));
}

TEST(the_last_release_kills_and_reaps_outside_a_run_too)
{
    const int before = process_descriptor_count();
    cml_process *process = NULL;
    EXPECT_OK(test_run(start_unowned_sleeper, &process));
    cml_release(process);
    expect_no_child();
    EXPECT_EQ(process_descriptor_count(), before);
}

static int leave_a_grandchild(void *fd)
{
    const cml_process_options options = {.output = {CML_STDIO_FD, *(const int *)fd}, .own_group = true};
    return cml_process_wait(shell("sleep 90 & exit 3", &options));
}

GREEN_TEST(u2_a_shutdown_kills_the_group_of_a_child_that_has_ended)
{
    int fds[2];
    EXPECT_EQ(pipe2(fds, O_CLOEXEC), 0);
    EXPECT_EQ(cml_contained(leave_a_grandchild, &fds[1]), 3);
    close(fds[1]);
    expect_end(adopted(fds[0]));
    expect_no_child();
}

GREEN_TEST(a_child_that_others_reap_gives_echild)
{
    cml_process *process = shell("read line", &piped);
    signal(SIGCHLD, SIG_IGN);
    EXPECT_OK(cml_close(cml_process_input(process)));
    EXPECT_EQ(cml_process_wait(process), -ECHILD);
    EXPECT_EQ(cml_process_signal(process, 0), CML_CLOSED);
}
