/* A program from before or after this library. The test builds it against headers whose option structs have lost their
 * last fields, or, with NEWER, have gained the field `novelty`. */
#include <cml.h>
#include <string.h>

#include "expect.h"

/* Zeroed options, followed by bytes that would be invalid if the library took them for fields. */
#define OPTIONS(Type, name)              \
    struct {                             \
        Type options;                    \
        char beyond[64];                 \
    }(name);                             \
    memset(&(name), 0xff, sizeof(name)); \
    memset(&(name).options, 0, sizeof((name).options))

static int give_seven(void *arg)
{
    (void)arg;
    return 7;
}

static int spawn_and_start(void *arg)
{
    OPTIONS(cml_spawn_options, thread);
    OPTIONS(cml_process_options, child);
    const char *const command[] = {"sh", "-c", "exit 3", NULL};
    cml_process *process = NULL;
    EXPECT(cml_spawn_with(&thread.options, give_seven, arg) == CML_OK);
    EXPECT(cml_process_start(&process, command, &child.options) == CML_OK && cml_process_wait(process) == 3);
    cml_release(process);
#ifdef NEWER
    thread.options.novelty = child.options.novelty = 1;
    EXPECT(cml_spawn_with(&thread.options, give_seven, arg) == -EINVAL);
    EXPECT(cml_process_start(&process, command, &child.options) == -EINVAL);
#endif
    return give_seven(arg);
}

int main(void)
{
    OPTIONS(cml_options, run);
    run.options.workers = 1;
    EXPECT(cml_run(spawn_and_start, NULL, &run.options) == 7);
#ifdef NEWER
    run.options.novelty = 1;
    EXPECT(cml_run(give_seven, NULL, &run.options) == -EINVAL);
#endif
    return 0;
}
