/* A hash table whose keys are any bytes. The caller provides the locking. */
#ifndef TABLE_H
#define TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that somebody else owns. */
typedef struct {
    const char *bytes;
    size_t size;
} Span;

typedef struct {
    Span name;
    uint64_t hash;
} Key;

/* The first member of every struct in a table. */
typedef struct Item {
    struct Item *next;
    Key key;
} Item;

/* A zeroed table is empty, and an empty table holds no memory. */
typedef struct {
    Item **buckets;
    size_t capacity, count;
} Table;

/* Makes the hash unpredictable, so that clients cannot choose keys that collide. Call it before key_of. */
int table_seed(void);

Key key_of(Span name);

/* Returns the item with this key, or NULL. */
void *table_find(const Table *table, Key key);

/* Starts to bring the likeliest item for this key into the cache. */
void table_prefetch(const Table *table, Key key);

/* As table_find, but adds a zeroed item of this size where there is none. Returns NULL without memory. */
void *table_ensure(Table *table, Key key, size_t item_size);

/* Frees the item. */
void table_remove(Table *table, void *item);

/* Calls visit for each item, and frees the items for which visit returns false. */
void table_filter(Table *table, bool (*visit)(void *item, void *arg), void *arg);

#endif
