/* A cell that is written once. A nack is one whose value is empty. */
#ifndef CHANNEL_IVAR_H
#define CHANNEL_IVAR_H

#include "wait/wait_list.h"

typedef struct Ivar Ivar;

/* Gives CML_OK, or CML_ALREADY. The value of a nack is NULL. */
int cml_ivar_write(Host *host, Ivar *ivar, const void *value);

#endif
