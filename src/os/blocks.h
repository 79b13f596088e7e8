/* Blocks of one size, straight from the kernel. Unlike malloc's blocks, these take no lock, and their memory goes back
 * to the system whatever lies around them. A few freed blocks are kept for the next caller. */
#ifndef OS_BLOCKS_H
#define OS_BLOCKS_H

#include <stddef.h>

enum { BLOCK_SIZE = 64 << 10 }; /* spreads the cost of an mmap over sixteen pages */

/* Returns a block, or NULL without memory. */
void *cml_block_new(void);
void cml_block_free(void *block);

/* Like the two functions above, but for any size, and no freed mapping is kept. */
void *cml_mapping_new(size_t size);
void cml_mapping_free(void *mapping, size_t size);

#endif
