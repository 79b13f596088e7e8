#ifndef BLPOP_H
#define BLPOP_H

#include "clients.h"
#include "protocol.h"

enum { MOST_BLPOP_KEYS = 10000 };

/* BLPOP KEY... SECONDS */
int blpop(Client *client, Words *words);

#endif
