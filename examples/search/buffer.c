#include "buffer.h"

#include <cml.h>
#include <stdlib.h>
#include <string.h>

int buffer_reserve(Buffer *buffer, size_t count)
{
    if (buffer->bytes && count <= buffer->capacity - buffer->length)
        return CML_OK;
    const size_t capacity = 2 * buffer->length + count + 1;
    char *bytes = realloc(buffer->bytes, capacity);
    if (!bytes)
        return -ENOMEM;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return CML_OK;
}

int buffer_append(Buffer *buffer, const char *bytes, size_t count)
{
    CML_TRY(buffer_reserve(buffer, count));
    memcpy(buffer->bytes + buffer->length, bytes, count);
    buffer->length += count;
    return CML_OK;
}

void buffer_free(void *buffer)
{
    free(((Buffer *)buffer)->bytes);
}
