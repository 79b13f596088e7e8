/* Finding a delimiter in input that arrives piece by piece, without searching any long stretch twice. */
#ifndef IO_SEARCH_H
#define IO_SEARCH_H

#include "io/bytes.h"

/* Fewer bytes than this are cheaper to search again than to allocate a Search for. */
enum { SEARCH_WORTH_SAVING = 512 };

typedef struct {
    const char *bytes;
    size_t size; /* above 0 */
} Delimiter;

/* The progress of a search that has failed so far. It has a copy of the delimiter, since the next search may be for
 * another delimiter at the same address. The searches of one input form a list, with an entry for each delimiter. */
typedef struct Search {
    struct Search *next;
    size_t searched; /* no delimiter ends within so many bytes of the input */
    size_t delimiter_size;
    char delimiter[];
} Search;

/* Returns the offset just past the first delimiter that ends after the offset `from` and by the offset `to`, or 0. */
INLINE size_t find_delimiter(const Bytes *input, size_t from, size_t to, Delimiter delimiter)
{
    const size_t prefix = delimiter.size - 1; /* the bytes before the one that memchr looks for */
    for (from = MAX_OF(from, prefix); from < to;) {
        const char *first = bytes_first(input);
        const char *last = memchr(first + from, delimiter.bytes[prefix], to - from);
        if (!last)
            break;
        from = (size_t)(last - first) + 1;
        if (prefix == 0 || (last[-1] == delimiter.bytes[prefix - 1] &&
                            (prefix == 1 || memcmp(last - prefix, delimiter.bytes, prefix) == 0)))
            return from;
    }
    return 0;
}

/* Like find_delimiter over the first `to` bytes, but resumes the list's search for the delimiter, or adds a search. */
size_t cml_search_resume(Search **searches, const Bytes *input, size_t to, Delimiter delimiter);

/* Notes that the first bytes of the input are gone, and frees the searches that have no progress left. */
void cml_search_drop(Search **searches, size_t count);

#endif
