/* Using a FILE's buffer without letting stdio make a system call. C has no portable way to ask what the buffer holds.
 *
 * A thread that blocks in stdio holds the FILE's lock meanwhile, so these functions do not wait for that lock unless
 * they say so. */
#ifndef OS_STDIO_BUFFERS_H
#define OS_STDIO_BUFFERS_H

#include <stdbool.h>
#include <stdio.h>

/* Moves up to `size` bytes out of the input that the FILE has buffered, and returns their count. */
size_t cml_stdio_take(FILE *file, void *buffer, size_t size);

/* Makes the bytes the FILE's next input. Waits for the lock. Returns false if they do not all fit. */
bool cml_stdio_give_back(FILE *file, const char *bytes, size_t size);

/* Adds the bytes to the output of a fully buffered FILE, if its buffer then holds fewer than `limit` bytes and is not
 * full. Otherwise returns false. */
bool cml_stdio_put(FILE *file, const void *bytes, size_t size, size_t limit);

/* Returns false only if the FILE holds no output. */
bool cml_stdio_may_hold_output(FILE *file);

/* Returns false only if the FILE's error indicator is clear. */
bool cml_stdio_may_have_failed(FILE *file);

bool cml_stdio_is_line_buffered(FILE *file);

#endif
