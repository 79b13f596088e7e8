/* Closing a socket so that its address is free at once.
 *
 * A child that is being started has a copy of every descriptor until it has loaded its program, which may be after
 * posix_spawn has returned. A socket that is closed meanwhile lives on in the child, and keeps its address. */
#ifndef REACTOR_ADDRESS_CLOSE_H
#define REACTOR_ADDRESS_CLOSE_H

#include <cml.h>

/* Closes fd. A private listener is a TCP listener that no other process is meant to have. */
void cml_address_close(int fd, bool is_private_listener);

/* Call with true before starting a child, and with false afterwards. */
void cml_note_launch(bool begins);

/* Returns the time of the real clock by which the library's children will have let go of the closed sockets. */
cml_time cml_addresses_held_until(void);

#endif
