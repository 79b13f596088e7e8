/* Starting a child process. */
#ifndef IO_LAUNCH_H
#define IO_LAUNCH_H

#include <cml.h>

enum { STDIO_COUNT = 3 };

typedef struct {
    pid_t id;
    cml_io *handle;             /* readable once the child has ended */
    cml_io *pipes[STDIO_COUNT]; /* the parent's ends, or NULL */
} Child;

/* Fills in a child that starts out zeroed. The caller releases its descriptors, even on failure. A failure leaves
 * no process. */
int cml_launch(Child *child, const char *const *argv, const cml_process_options *options);

#endif
