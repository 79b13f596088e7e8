/* Intrusive circular lists. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/compiler.h"

/* A list's head, or a member's link. */
typedef struct List {
    struct List *next, *previous;
} List;

#define LIST_FOR_EACH(link, list) for (List * (link) = (list)->next; (link) != (list); (link) = (link)->next)

INLINE void list_init(List *list)
{
    list->next = list->previous = list;
}

INLINE bool list_is_empty(const List *list)
{
    return list->next == list;
}

INLINE void list_insert_between(List *previous, List *link, List *next)
{
    link->next = next;
    link->previous = previous;
    previous->next = link;
    next->previous = link;
}

INLINE void list_insert_after(List *previous, List *link)
{
    list_insert_between(previous, link, previous->next);
}

INLINE void list_append(List *list, List *link)
{
    list_insert_between(list->previous, link, list);
}

INLINE List *list_remove(List *link)
{
    List *previous = link->previous;
    List *next = link->next;
    previous->next = next;
    next->previous = previous;
    return link;
}

/* Removes and returns the first member of a list that is not empty. */
INLINE List *list_pop(List *list)
{
    List *first = list->next;
    list->next = first->next;
    first->next->previous = list;
    return first;
}

/* Moves all of `from` to the end of `list`. */
INLINE void list_splice(List *list, List *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = list->previous;
    list->previous->next = from->next;
    from->previous->next = list;
    list->previous = from->previous;
    list_init(from);
}

#endif
