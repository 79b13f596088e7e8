#include "os/stdio_buffers.h"

#include <stdio_ext.h>

#include "base/compiler.h"

/* The functions in this block need the FILE's lock. */
#ifdef __GLIBC__

/* After ungetc, glibc reads from a backup area and has put the bounds of the main area aside. */
static size_t buffered_input(const FILE *file)
{
    enum { IN_BACKUP = 0x100 }; /* _IO_IN_BACKUP, which is part of the ABI but no longer in the headers */
    const size_t put_aside = file->_flags & IN_BACKUP ? (size_t)(file->_IO_save_end - file->_IO_save_base) : 0;
    return (size_t)(file->_IO_read_end - file->_IO_read_ptr) + put_aside;
}

/* glibc makes the buffer, and finds out whether the FILE is a terminal, only at the first output. */
static size_t buffer_size(FILE *file)
{
    if (__fbufsize(file) == 0)
        (void)__overflow(file, EOF);
    return __fbufsize(file);
}

#else

static size_t buffered_input(FILE *file)
{
    return __freadahead(file);
}

static size_t buffer_size(FILE *file)
{
    return __fbufsize(file);
}

#endif

size_t cml_stdio_take(FILE *file, void *buffer, size_t size)
{
    if (ftrylockfile(file) != 0)
        return 0;
    const size_t held = buffered_input(file);
    const size_t count = held > 0 ? fread(buffer, 1, MIN_OF(size, held), file) : 0;
    funlockfile(file);
    return count;
}

bool cml_stdio_give_back(FILE *file, const char *bytes, size_t size)
{
    flockfile(file);
    while (size > 0 && ungetc((unsigned char)bytes[size - 1], file) != EOF)
        size--;
    funlockfile(file);
    return size == 0;
}

bool cml_stdio_put(FILE *file, const void *bytes, size_t size, size_t limit)
{
    enum { LEAST_BUFFER = 128 }; /* glibc may write straight past a smaller buffer */
    if (ftrylockfile(file) != 0)
        return false;
    const size_t capacity = buffer_size(file);
    const bool fits = capacity >= LEAST_BUFFER && !__flbf(file) && __fpending(file) + size < MIN_OF(capacity, limit);
    const bool is_put = fits && (fwrite_unlocked)(bytes, 1, size, file) == size;
    funlockfile(file);
    return is_put;
}

bool cml_stdio_may_hold_output(FILE *file)
{
    if (ftrylockfile(file) != 0)
        return true;
    const bool holds_output = __fpending(file) > 0;
    funlockfile(file);
    return holds_output;
}

bool cml_stdio_may_have_failed(FILE *file)
{
    if (ftrylockfile(file) != 0)
        return true;
    const bool has_failed = ferror(file) != 0;
    funlockfile(file);
    return has_failed;
}

bool cml_stdio_is_line_buffered(FILE *file)
{
    return __flbf(file) != 0;
}
