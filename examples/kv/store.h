/* The keys and their values. A call on one key is atomic, and may fail with WRONG_TYPE or NO_MEMORY. */
#ifndef STORE_H
#define STORE_H

#include <cml.h>

#include "text.h"

/* Call it once, in the run that uses the store. */
int store_start(void);

/* Says that a call on the key will follow soon. */
void store_prefetch(Span name);

/* The caller releases *value, which is NULL for a missing key. */
int store_get(Span key, Text **value);

/* The lifetime may be CML_FOREVER. */
int store_set(Span key, Span value, cml_time lifetime);

int store_increment(Span key, int64_t *sum);

/* Returns 1 if the key was there, or 0. */
int store_delete(Span key);

/* Puts a chain of elements at the head of a list, and returns the list's length. Takes the chain over even on failure.
 */
int store_push(Span key, Text *first);

/* The caller releases *element, which is NULL for an empty list. */
int store_pop(Span key, Text **element);

/* Makes an event that pops the key's list into *element. The event lasts until store_unwatch. */
int store_watch(Span key, Text **element, cml_event *event);
void store_unwatch(Span key);

/* Counts the keys, including expired keys that have yet to be freed and keys that are only watched. */
size_t store_count(void);

#endif
