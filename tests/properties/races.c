/* What ThreadSanitizer says of a user's program. Only its build has this test. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

static int shared_count;

static int count_then_send(void *channel)
{
    shared_count++;
    return send_one(channel);
}

static int count_beside_a_thread(void *receives_first)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 1));
    CML_TRY(cml_spawn(count_then_send, channel));
    CML_TRY(*(const bool *)receives_first ? receive_one(channel) : cml_yield());
    shared_count++;
    return CML_OK;
}

static const char *report_of(bool receives_first)
{
    stderr_capture_begin();
    const pid_t child = fork();
    if (child == 0)
        _exit(test_run(count_beside_a_thread, &receives_first) == CML_OK && shared_count == 2 ? 0 : 1);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT(status == 0 || !receives_first);
    return stderr_capture_end();
}

SINGLE_TEST(a_race_between_two_threads_of_one_worker_is_reported)
{
    EXPECT_EQ(test_workers(), 1);
    const char *report = report_of(false);
    EXPECT_CONTAINS(report, "ThreadSanitizer: data race");
}

TEST(the_same_accesses_ordered_by_a_channel_are_not)
{
    EXPECT_EQ(*report_of(true), '\0');
}
