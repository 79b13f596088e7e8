/* What streams share with plain descriptors. */
#ifndef IO_TRANSFER_H
#define IO_TRANSFER_H

#include <cml.h>

/* Syncs on a write, whose data and amount are its bytes, and on what is left of it, until nothing is. As cml_write_all
 * otherwise. */
int cml_sync_until_written(cml_event event, size_t *written);

#endif
