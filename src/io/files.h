/* Adopting descriptors. */
#ifndef IO_FILES_H
#define IO_FILES_H

#include <cml.h>

/* Like cml_io_adopt, for a duplicate of a standard descriptor. Neither this call nor the close changes anything about
 * the standard descriptor. */
int cml_io_share_standard(cml_io **out, int fd);

#endif
