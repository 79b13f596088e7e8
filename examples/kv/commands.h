#ifndef COMMANDS_H
#define COMMANDS_H

#include "clients.h"
#include "protocol.h"

enum { IS_BLPOP = 1 };

/* Carries out a request, and writes the reply to the client's stream. A negative result ends the connection. A BLPOP
 * may wait for ever, so it is left to the caller: the result is then IS_BLPOP, and the command's name has been taken.
 */
int execute(Client *client, Words *words);

#endif
