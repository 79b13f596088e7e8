#include "store.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "lock.h"
#include "protocol.h"

enum { SHARD_BITS = 8, SHARDS = 1 << SHARD_BITS };

/* A list is an object of the library's, so a pop can take part in a choice, and a pop that loses takes nothing. */
typedef struct {
    CML_OBJECT_HEADER;
    Text *first;
    atomic_int length; /* also read without the object's lock */
} List;

/* An entry never has both a string and elements. An empty list stays for as long as it has watchers. */
typedef struct {
    Item item;
    Text *string;
    cml_time expires_at; /* of the string */
    List *list;
    size_t watchers;
} Entry;

typedef struct {
    _Alignas(64) cml_mutex *mutex; /* covers the table and its entries */
    Table entries;
    cml_time first_expiry; /* no entry expires earlier */
} Shard;

static Shard shards[SHARDS];

static bool has_element(const void *list, int64_t request)
{
    (void)request;
    return ((const List *)list)->length > 0;
}

static int pop(void *object, void *element)
{
    List *list = object;
    Text *first = *(Text **)element = list->first;
    if (first) {
        list->first = first->next;
        first->next = NULL;
        list->length--;
    }
    return CML_OK;
}

static int commit_pop(void *list, int64_t request, void *element)
{
    (void)request;
    return pop(list, element);
}

static int push(void *object, void *first)
{
    List *list = object;
    Text *last = first;
    int count = 1;
    for (; last->next; last = last->next)
        count++;
    if (count > INT_MAX - list->length)
        return NO_MEMORY;
    last->next = list->first;
    list->first = first;
    return atomic_fetch_add(&list->length, count) + count;
}

/* Returns the former length. */
static int empty(void *object, void *unused)
{
    (void)unused;
    List *list = object;
    text_release_all(list->first);
    list->first = NULL;
    return atomic_exchange(&list->length, 0);
}

static bool has_elements(const Entry *entry)
{
    return entry->list && entry->list->length > 0;
}

static int ensure_list(Entry *entry)
{
    static const cml_object_type type = {.is_ready = has_element, .commit = commit_pop};
    if (entry && entry->string)
        return WRONG_TYPE;
    return entry && (entry->list || (entry->list = cml_object_new(List, &type))) ? CML_OK : NO_MEMORY;
}

/* Returns whether there was a value. */
static bool clear(Entry *entry)
{
    const bool had_value = entry->string || (entry->list && cml_object_update(entry->list, empty, NULL) > 0);
    text_release(entry->string);
    entry->string = NULL;
    return had_value;
}

static void expire(Entry *entry)
{
    if (entry->string && entry->expires_at != CML_FOREVER && entry->expires_at <= cml_now())
        clear(entry);
}

/* Frees what the entry no longer needs, and returns whether anything is left. */
static bool tidy(Shard *shard, Entry *entry)
{
    if (entry->list && entry->watchers == 0 && !has_elements(entry)) {
        cml_release(entry->list);
        entry->list = NULL;
    }
    if (entry->string && entry->expires_at < shard->first_expiry)
        shard->first_expiry = entry->expires_at;
    return entry->string || entry->list;
}

/* A key's entry, or NULL, while the key's shard is locked. */
typedef struct {
    Shard *shard;
    Entry *entry;
} Place;

typedef enum { FIND, ADD } Lookup;

static Shard *lock_shard_of(Key key)
{
    Shard *shard = &shards[key.hash >> (64 - SHARD_BITS)];
    lock(shard->mutex);
    return shard;
}

void store_prefetch(Span name)
{
    const Key key = key_of(name);
    Shard *shard = lock_shard_of(key);
    table_prefetch(&shard->entries, key);
    cml_mutex_unlock(shard->mutex);
}

static Place enter(Span name, Lookup lookup)
{
    const Key key = key_of(name);
    Shard *shard = lock_shard_of(key);
    Entry *entry = lookup == ADD ? table_ensure(&shard->entries, key, sizeof *entry) : table_find(&shard->entries, key);
    if (entry)
        expire(entry);
    return (Place){shard, entry};
}

/* Returns the result that it is given. */
static int leave(Place place, int result)
{
    if (place.entry && !tidy(place.shard, place.entry))
        table_remove(&place.shard->entries, place.entry);
    cml_mutex_unlock(place.shard->mutex);
    return result;
}

int store_get(Span key, Text **value)
{
    const Place place = enter(key, FIND);
    *value = place.entry ? text_retain(place.entry->string) : NULL;
    return leave(place, place.entry && has_elements(place.entry) ? WRONG_TYPE : CML_OK);
}

/* A string that nobody is reading is overwritten where it lies, next to its entry. */
static int assign(Entry *entry, Span value, cml_time expires_at)
{
    if (entry->string && entry->string->size == value.size && entry->string->references == 1) {
        memcpy(entry->string->bytes, value.bytes, value.size);
    } else {
        Text *string = text_new(value);
        if (!string)
            return NO_MEMORY;
        clear(entry);
        entry->string = string;
    }
    entry->expires_at = expires_at;
    return CML_OK;
}

int store_set(Span key, Span value, cml_time lifetime)
{
    cml_time expires_at = CML_FOREVER;
    if (lifetime != CML_FOREVER && __builtin_add_overflow(cml_now(), lifetime, &expires_at))
        expires_at = CML_FOREVER;
    const Place place = enter(key, ADD);
    return leave(place, place.entry ? assign(place.entry, value, expires_at) : NO_MEMORY);
}

static int increment(Entry *entry, int64_t *sum)
{
    if (has_elements(entry))
        return WRONG_TYPE;
    CML_TRY(parse_integer(entry->string ? span_of(entry->string) : SPAN("0"), sum));
    if (__builtin_add_overflow(*sum, 1, sum))
        return WOULD_OVERFLOW;
    char digits[24];
    const Span text = {digits, (size_t)snprintf(digits, sizeof digits, "%" PRId64, *sum)};
    return assign(entry, text, entry->string ? entry->expires_at : CML_FOREVER);
}

int store_increment(Span key, int64_t *sum)
{
    const Place place = enter(key, ADD);
    return leave(place, place.entry ? increment(place.entry, sum) : NO_MEMORY);
}

int store_delete(Span key)
{
    const Place place = enter(key, FIND);
    return leave(place, place.entry && clear(place.entry));
}

int store_push(Span key, Text *first)
{
    const Place place = enter(key, ADD);
    int result = ensure_list(place.entry);
    if (result == CML_OK)
        result = cml_object_update(place.entry->list, push, first);
    if (result < 0)
        text_release_all(first);
    return leave(place, result);
}

int store_pop(Span key, Text **element)
{
    const Place place = enter(key, FIND);
    *element = NULL;
    if (place.entry && place.entry->string)
        return leave(place, WRONG_TYPE);
    return leave(place, place.entry && place.entry->list ? cml_object_update(place.entry->list, pop, element) : CML_OK);
}

int store_watch(Span key, Text **element, cml_event *event)
{
    const Place place = enter(key, ADD);
    const int status = ensure_list(place.entry);
    if (status == CML_OK) {
        place.entry->watchers++;
        *event = cml_on_object(place.entry->list, 0, element);
    }
    return leave(place, status);
}

void store_unwatch(Span key)
{
    const Place place = enter(key, FIND);
    if (place.entry) /* always, since a watched entry stays */
        place.entry->watchers--;
    leave(place, CML_OK);
}

size_t store_count(void)
{
    size_t count = 0;
    for (Shard *shard = shards; shard < shards + SHARDS; shard++) {
        lock(shard->mutex);
        count += shard->entries.count;
        cml_mutex_unlock(shard->mutex);
    }
    return count;
}

static bool expire_and_tidy(void *entry, void *shard)
{
    expire(entry);
    return tidy(shard, entry);
}

/* Frees the expired keys that nobody asks for. Long rests keep its share of a core small however many keys there are.
 */
static int sweep(void *arg)
{
    (void)arg;
    enum { REST_FOR_WORK = 20 };
    for (cml_time worked = 0; cml_sleep(CML_SECONDS(1) + REST_FOR_WORK * worked) == CML_OK;) {
        const cml_time began = cml_now();
        for (Shard *shard = shards; shard < shards + SHARDS; shard++) {
            lock(shard->mutex);
            if (shard->first_expiry <= began) {
                shard->first_expiry = CML_FOREVER;
                table_filter(&shard->entries, expire_and_tidy, shard);
            }
            cml_mutex_unlock(shard->mutex);
        }
        worked = cml_now() - began;
    }
    return CML_OK;
}

int store_start(void)
{
    for (Shard *shard = shards; shard < shards + SHARDS; shard++)
        if (!(shard->mutex = cml_own(cml_mutex_new())))
            return -ENOMEM;
    return cml_spawn(sweep, NULL);
}
