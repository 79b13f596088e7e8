/* Option structs, which grow at the end. The code is inline, so that libcml-tls can share it. */
#ifndef BASE_OPTIONS_H
#define BASE_OPTIONS_H

#include <string.h>

#include "base/compiler.h"

/* Reads the options of a program that may have been compiled against an older or newer header. Returns false if the
 * program sets a field that this library does not know. */
static inline bool read_options(void *known, size_t known_size, const void *given, size_t given_size)
{
    memset(known, 0, known_size);
    if (!given)
        return true;
    memcpy(known, given, MIN_OF(known_size, given_size));
    for (size_t i = known_size; i < given_size; i++)
        if (((const char *)given)[i] != 0)
            return false;
    return true;
}

#endif
