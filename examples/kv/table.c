#include "table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { SPARSEST = 8 }; /* a table shrinks once it has this many buckets for each item */

enum { CACHE_LINE = 64, PREFETCHED_BYTES = 3 * CACHE_LINE }; /* an item and a short key */

static uint64_t secret[2];

int table_seed(void)
{
    return getrandom(secret, sizeof secret, 0) < 0 ? -errno : 0;
}

/* Folds the halves of a wide product together, as Wang Yi's wyhash does. */
static uint64_t mix(uint64_t word)
{
    const __uint128_t product = (__uint128_t)(word ^ secret[0]) * (word ^ secret[1]);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

Key key_of(Span name)
{
    uint64_t hash = mix(name.size);
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= name.size; at += sizeof word) {
        memcpy(&word, name.bytes + at, sizeof word);
        hash = mix(hash ^ word);
    }
    uint64_t tail = 0;
    for (; at < name.size; at++)
        tail = tail << 8 | (unsigned char)name.bytes[at];
    return (Key){name, mix(hash ^ tail)};
}

static Item **bucket_of(const Table *table, Key key)
{
    return &table->buckets[key.hash & (table->capacity - 1)];
}

static void insert(Table *table, Item *item)
{
    Item **bucket = bucket_of(table, item->key);
    item->next = *bucket;
    *bucket = item;
}

/* Gives the table a capacity that suits so many items. Without memory the table keeps its present capacity. */
static void fit(Table *table, size_t count)
{
    if (count <= table->capacity && count * SPARSEST > table->capacity)
        return;
    Table fitted = {.capacity = count > 0, .count = table->count};
    while (fitted.capacity < count)
        fitted.capacity *= 2;
    if (count > 0 && !(fitted.buckets = calloc(fitted.capacity, sizeof(Item *))))
        return;
    for (size_t i = 0; count > 0 && i < table->capacity; i++)
        for (Item *item = table->buckets[i], *next; item; item = next) {
            next = item->next;
            insert(&fitted, item);
        }
    free(table->buckets);
    *table = fitted;
}

static bool are_equal(Key one, Key other)
{
    return one.hash == other.hash && one.name.size == other.name.size &&
           memcmp(one.name.bytes, other.name.bytes, one.name.size) == 0;
}

void *table_find(const Table *table, Key key)
{
    Item *item = table->buckets ? *bucket_of(table, key) : NULL;
    while (item && !are_equal(item->key, key))
        item = item->next;
    return item;
}

void table_prefetch(const Table *table, Key key)
{
    const char *item = table->buckets ? (const char *)*bucket_of(table, key) : NULL;
    for (size_t offset = 0; item && offset < PREFETCHED_BYTES; offset += CACHE_LINE)
        __builtin_prefetch(item + offset);
}

void *table_ensure(Table *table, Key key, size_t item_size)
{
    Item *item = table_find(table, key);
    if (item)
        return item;
    fit(table, table->count + 1);
    if (!table->buckets || !(item = calloc(1, item_size + key.name.size)))
        return NULL;
    item->key = (Key){{memcpy((char *)item + item_size, key.name.bytes, key.name.size), key.name.size}, key.hash};
    insert(table, item);
    table->count++;
    return item;
}

static void unlink_and_free(Table *table, Item **link)
{
    Item *item = *link;
    *link = item->next;
    free(item);
    table->count--;
}

void table_remove(Table *table, void *item)
{
    Item **link = bucket_of(table, ((const Item *)item)->key);
    while (*link != item)
        link = &(*link)->next;
    unlink_and_free(table, link);
    fit(table, table->count);
}

void table_filter(Table *table, bool (*visit)(void *item, void *arg), void *arg)
{
    for (size_t i = 0; i < table->capacity; i++)
        for (Item **link = &table->buckets[i]; *link;) {
            if (visit(*link, arg))
                link = &(*link)->next;
            else
                unlink_and_free(table, link);
        }
    fit(table, table->count);
}
