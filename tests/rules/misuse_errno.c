/* M3: errno is that of the last libc call, on whichever OS thread the caller now is. */
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

/* All in one function, where a compiler would keep the address of libc's errno from the first use on. */
static int fail_on_both_sides_of_a_move(void *arg)
{
    (void)arg;
    for (int round = 0; round < 4; round++) {
        EXPECT_EQ(close(-1), -1);
        EXPECT_EQ(errno, EBADF);
        change_worker();
        EXPECT_EQ(chdir(""), -1);
        EXPECT_EQ(errno, ENOENT);
        change_worker();
    }
    return CML_OK;
}

static int fail_in_a_winning_branch(void *arg)
{
    return (int)cml_choose(cml_never(), cml_branch(fail_on_both_sides_of_a_move, arg)).result;
}

SINGLE_TEST(m3_errno_follows_a_thread_to_another_worker)
{
    for (unsigned workers = 2; workers <= 8; workers *= 4) {
        EXPECT_OK(cml_run(fail_on_both_sides_of_a_move, NULL, &(cml_options){.workers = workers}));
        EXPECT_OK(cml_run(fail_in_a_winning_branch, NULL, &(cml_options){.workers = workers}));
    }
}

ANYWHERE_TEST(m3_errno_is_the_one_that_libc_reads_and_writes)
{
    char text[64];
    errno = EDOM;
    EXPECT_EQ(*__errno_location(), EDOM);
    EXPECT_EQ(read(-1, text, sizeof text), -1);
    EXPECT_EQ(errno, EBADF);
}
