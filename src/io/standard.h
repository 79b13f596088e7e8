/* Streams on standard input, output and error, which share their descriptors with stdio.
 *
 * Output stays in order because it has one buffer, stdio's. The stream adds bytes to that buffer only while they fit,
 * and flushes it only once the descriptor has room, so the stream still waits without holding its worker. Bytes that
 * stdio would not keep go straight to the descriptor, after a flush and under the FILE's lock. Input comes from
 * stdio's buffer first.
 *
 * Each function but cml_standard_put and cml_standard_give_back returns what a step may return. */
#ifndef IO_STANDARD_H
#define IO_STANDARD_H

#include "io/stream.h"

/* These two functions stand in for cml_stream_pull and cml_stream_push. */
ssize_t cml_standard_pull(cml_stream *stream, void *buffer, size_t size);
ssize_t cml_standard_push(cml_stream *stream, const void *buffer, size_t size);

/* Adds all of the bytes to stdio's buffer, or returns false. Makes no system call. */
bool cml_standard_put(cml_stream *stream, const void *buffer, size_t size);

/* Writes the output that stdio holds. Fails if stdio has lost some of the stream's output. */
int cml_standard_flush(cml_stream *stream);

/* Returns the input that the stream has read ahead to stdin. */
void cml_standard_give_back(cml_stream *stream);

#endif
