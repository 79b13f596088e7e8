/* Child processes. The program must leave their reaping to the library: no wait(2) for any child, and SIGCHLD not
 * ignored. Otherwise a child's end returns -ECHILD. */
#ifndef CML_PROCESS_H
#define CML_PROCESS_H

#include "io.h"

/* A counted object. Its last release, or the shutdown of a custodian that owns it, closes its pipes, kills the child if
 * that still runs, and returns once it is reaped. */
typedef struct cml_process cml_process;

/* What one of a child's standard descriptors is. */
typedef enum {
    CML_STDIO_INHERIT, /* the parent's */
    CML_STDIO_PIPE,    /* a pipe to the parent */
    CML_STDIO_NULL,    /* /dev/null */
    CML_STDIO_FD,      /* what fd refers to, in blocking mode; the caller keeps fd */
    CML_STDIO_OUTPUT,  /* for errors: the same as the child's output */
} cml_stdio_kind;

/* One of a child's standard descriptors. */
typedef struct {
    cml_stdio_kind kind;
    int fd;
} cml_stdio;

/* How a child is set up. A field left at zero takes its default. */
typedef struct {
    cml_stdio input, output, errors;
    const char *directory;          /* NULL: the parent's */
    const char *const *environment; /* "NAME=value", up to a NULL; NULL: the parent's */
    bool own_group;                 /* the child leads a process group, which signals and the final kill reach */
} cml_process_options;

/* Added to the number of the signal that ended a child. */
enum { CML_SIGNALED = 256 };

CML_API_ int cml_process_start_raw(cml_process **out, const char *const *argv, const cml_process_options *options,
                                   size_t options_size) CML_CHECKED_;

/* Starts argv[0], found along the parent's PATH, with the arguments up to a NULL; the caller releases the process. No
 * signal is blocked in the child, and SIGPIPE has its default action. Returns -ENOENT, -EACCES and the like if the
 * program cannot be run. Returns CML_CANCELED or CML_TIMEOUT, and starts nothing, if the caller is canceled or out of
 * time before the blocking pool takes the call up. In a branch the call is guard work. A child that asks for
 * PR_SET_PDEATHSIG gets its signal when the run ends, and no earlier. options may be NULL. Returns CML_NO_RUN outside a
 * run. */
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

/* Waits for the child's end, and returns its exit code, or CML_SIGNALED plus a signal's number. Any number of threads
 * may wait, any number of times. Returns CML_NO_RUN outside a run. */
CML_API_ int cml_process_wait(cml_process *process) CML_CHECKED_;

/* cml_process_wait as an event. The event only watches: the child lives on if another event is chosen. */
CML_API_ cml_event cml_on_exit(cml_process *process) CML_CHECKED_;

#endif
