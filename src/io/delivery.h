/* The end of a stream's life: its output is delivered, and then its memory is freed. delivery.c has the protocol. */
#ifndef IO_DELIVERY_H
#define IO_DELIVERY_H

#include "io/stream.h"

/* Makes the close of the new stream's descriptor deliver the stream's output. Does nothing more if the descriptor is
 * closed already. */
void cml_delivery_attach(cml_stream *stream);

/* For the stream's last release. Delivers the output unless a close has done so, and frees the stream once the delivery
 * has ended. May switch threads. */
void cml_delivery_release(cml_stream *stream);

#endif
