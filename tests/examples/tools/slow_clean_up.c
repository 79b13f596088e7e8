/* A command of examples/command_line.h whose clean-up never ends. */
#include "../../../examples/command_line.h"

static int announce_and_wait(void *stage)
{
    puts(stage);
    return cml_sleep(CML_SECONDS(600));
}

static int work(void *unused)
{
    (void)unused;
    announce_and_wait("working");
    return cml_shielded(announce_and_wait, "cleaning up");
}

int main(void)
{
    return run_command("slow_clean_up", work, NULL);
}
