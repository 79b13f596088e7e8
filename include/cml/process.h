/* Child processes. The library reaps its children, so the program must not wait(2) for an arbitrary child or ignore
 * SIGCHLD. Otherwise waiting for a child returns -ECHILD. */
#ifndef CML_PROCESS_H
#define CML_PROCESS_H

#include "io.h"

/* A counted object. Its last release, or the shutdown of a custodian that owns it, closes its pipes, kills the child if
 * it is still running, and returns once the child is reaped. */
typedef struct cml_process cml_process;

/* What a child's standard descriptor is connected to. */
typedef enum {
    CML_STDIO_INHERIT, /* the parent's */
    CML_STDIO_PIPE,    /* a pipe to the parent */
    CML_STDIO_NULL,    /* /dev/null */
    CML_STDIO_FD,      /* the file that fd refers to, in blocking mode; the caller keeps fd */
    CML_STDIO_OUTPUT,  /* for errors: the same as the child's output */
} cml_stdio_kind;

/* One of a child's standard descriptors. */
typedef struct {
    cml_stdio_kind kind;
    int fd;
} cml_stdio;

/* Options for cml_process_start. A field left at zero takes its default. */
typedef struct {
    cml_stdio input, output, errors;
    const char *directory;          /* NULL: the parent's */
    const char *const *environment; /* "NAME=value" strings, NULL-terminated; NULL: the parent's */
    bool own_group;                 /* the child leads a process group, which signals and the final kill reach */
} cml_process_options;

/* Added to the number of the signal that ended a child. */
enum { CML_SIGNALED = 256 };

CML_API_ int cml_process_start_raw(cml_process **out, const char *const *argv, const cml_process_options *options,
                                   size_t options_size) CML_CHECKED_;

/* Starts argv[0], searched for in the parent's PATH, with the NULL-terminated arguments; the caller releases the
 * process. options may be NULL. The child has no signal blocked, and the default action for SIGPIPE. If it asks for
 * PR_SET_PDEATHSIG, it gets that signal when the run ends, and no earlier. In a branch the call is guard work.
 *
 * Returns -ENOENT, -EACCES or the like if the program cannot be run, and CML_NO_RUN outside a run. Returns CML_CANCELED
 * or CML_TIMEOUT, and starts nothing, if the caller is interrupted before the blocking pool begins the call. */
CML_INLINE_ CML_CHECKED_ int cml_process_start(cml_process **out, const char *const *argv,
                                               const cml_process_options *options)
{
    return cml_process_start_raw(out, argv, options, sizeof(cml_process_options));
}

/* Returns the parent's end of the pipe to the child's input, or NULL. The process owns the pipe; cml_close ends the
 * input. */
CML_API_ cml_io *cml_process_input(const cml_process *process);

/* Returns the parent's end of the pipe from the child's output, or NULL. The process owns the pipe. */
CML_API_ cml_io *cml_process_output(const cml_process *process);

/* Returns the parent's end of the pipe from the child's errors, or NULL. The process owns the pipe. */
CML_API_ cml_io *cml_process_errors(const cml_process *process);

/* Returns the child's process ID. */
CML_API_ pid_t cml_process_id(const cml_process *process);

/* Sends the child a signal. Returns CML_CLOSED once the child has been reaped. Never waits. */
CML_API_ int cml_process_signal(cml_process *process, int number);

/* Waits for the child to end, and returns its exit code, or CML_SIGNALED plus the signal's number. Any number of
 * threads may wait, any number of times. Returns CML_NO_RUN outside a run. */
CML_API_ int cml_process_wait(cml_process *process) CML_CHECKED_;

/* cml_process_wait as an event. The event only watches: the child lives on if another event is chosen. */
CML_API_ cml_event cml_on_exit(cml_process *process) CML_CHECKED_;

#endif
