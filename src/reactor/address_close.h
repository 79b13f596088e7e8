/* Closing a socket so that its address is free at once.
 *
 * A child that is being started has a copy of every descriptor until it has loaded its program, which may be after
 * posix_spawn has returned. A socket that is closed meanwhile lives on in the child, and keeps its address. */
#ifndef REACTOR_ADDRESS_CLOSE_H
#define REACTOR_ADDRESS_CLOSE_H

#include <cml.h>

/* Returns a number that changes in both processes at each fork, but not at posix_spawn. */
unsigned cml_fork_count(void);

/* Takes fd over. A private listener is a TCP listener that no other process is meant to have. */
void cml_address_close(int fd, bool is_private_listener);

/* The library's start of a child lies between a call with true and a call with false. */
void cml_note_launch(bool begins);

/* Returns the time of the real clock by which the library's children will have let go of the closed sockets. */
cml_time cml_addresses_held_until(void);

#endif
