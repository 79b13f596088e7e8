/* What the C servers of the echo workload share with each other and with its client. */
#ifndef BENCH_ECHO_H
#define BENCH_ECHO_H

#include "bench.h"

enum { ECHO_CONNECTIONS = 64, ECHO_MESSAGE_BYTES = 64, ECHO_BUFFER_BYTES = 1024, ECHO_COMMAND_BYTES = 64 };

/* Writes the shell command that runs the client, and returns it. */
static inline char *echo_client_command(char command[ECHO_COMMAND_BYTES], uint16_t port, int64_t n)
{
    snprintf(command, ECHO_COMMAND_BYTES, "${ECHO_CLIENT:?} %" PRIu16 " %" PRId64, port, n);
    return command;
}

#endif
