#include "io/search.h"

static bool is_search_for(const Search *search, Delimiter delimiter)
{
    return search->delimiter_size == delimiter.size && memcmp(search->delimiter, delimiter.bytes, delimiter.size) == 0;
}

static Search *search_for(Search *searches, Delimiter delimiter)
{
    while (searches && !is_search_for(searches, delimiter))
        searches = searches->next;
    return searches;
}

/* Does nothing without memory, and then the next search merely starts again. */
static void add_search(Search **searches, Delimiter delimiter, size_t searched)
{
    Search *search = memory_new(sizeof *search, delimiter.size, 1);
    if (!search)
        return;
    search->next = *searches;
    search->searched = searched;
    search->delimiter_size = delimiter.size;
    memcpy(search->delimiter, delimiter.bytes, delimiter.size);
    *searches = search;
}

size_t cml_search_resume(Search **searches, const Bytes *input, size_t to, Delimiter delimiter)
{
    Search *search = search_for(*searches, delimiter);
    const size_t from = search ? search->searched : 0;
    const size_t end = find_delimiter(input, from, to, delimiter);
    if (search)
        search->searched = end > 0 ? end - 1 : MAX_OF(from, to);
    else if (end == 0 && to >= SEARCH_WORTH_SAVING)
        add_search(searches, delimiter, to);
    return end;
}

void cml_search_drop(Search **searches, size_t count)
{
    for (Search *search = NULL; (search = *searches);) {
        if (count < search->searched) {
            search->searched -= count;
            searches = &search->next;
        } else {
            *searches = search->next;
            memory_free(search);
        }
    }
}
