#include "io/search.h"

static bool is_search_for(const Search *search, Delimiter delimiter)
{
    return search->delimiter_size == delimiter.size && memcmp(search->delimiter, delimiter.bytes, delimiter.size) == 0;
}

/* Returns NULL without memory, and then the next search merely starts again. */
static Search *search_new(Delimiter delimiter, size_t searched)
{
    Search *search = memory_new(sizeof *search, delimiter.size, 1);
    if (search) {
        search->searched = searched;
        search->delimiter_size = delimiter.size;
        memcpy(search->delimiter, delimiter.bytes, delimiter.size);
    }
    return search;
}

size_t cml_search_resume(Search **search, const Bytes *input, size_t to, Delimiter delimiter)
{
    if (*search && !is_search_for(*search, delimiter))
        cml_search_drop(search, SIZE_MAX);
    const size_t from = *search ? (*search)->searched : 0;
    const size_t end = find_delimiter(input, from, to, delimiter);
    if (*search)
        (*search)->searched = end > 0 ? end - 1 : MAX_OF(from, to);
    else if (end == 0 && to >= SEARCH_WORTH_SAVING)
        *search = search_new(delimiter, to);
    return end;
}

void cml_search_drop(Search **search, size_t count)
{
    if (count < (*search)->searched) {
        (*search)->searched -= count;
        return;
    }
    memory_free(*search);
    *search = NULL;
}
