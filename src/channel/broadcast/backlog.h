/* The values of a broadcast that some subscriber has yet to read, each stored once: a list of chunks, with a cursor
 * for each subscriber. A backlog knows nothing of waiting, and the broadcast's lock covers it.
 *
 * Each cell counts the cursors that stand on it, so the cost of moving a cursor does not depend on the number of other
 * cursors. `oldest` follows the hindmost cursor, and the chunks behind `oldest` are freed. `end` is the next cell to be
 * written, which always exists. */
#ifndef CHANNEL_BROADCAST_BACKLOG_H
#define CHANNEL_BROADCAST_BACKLOG_H

#include "base/memory.h"

typedef struct Chunk {
    struct Chunk *next;
    char *values;
    uint32_t cursors[]; /* by cell */
} Chunk;

typedef struct {
    Chunk *chunk;
    size_t cell;
    _Atomic uint64_t position; /* the number of values before the cursor; peeks read it without the lock */
} Cursor;

typedef struct {
    size_t size;  /* of a value */
    size_t cells; /* in a chunk */
    Cursor oldest, end;
    Chunk *spare; /* the chunk that was left behind last, or NULL */
} Backlog;

/* Returns false without memory. `longest` is a hint at the most values that the backlog will hold. */
bool cml_backlog_init(Backlog *backlog, size_t size, size_t longest);

/* Frees the chunks of a backlog that has no cursors. */
void cml_backlog_destroy(Backlog *backlog);

/* Puts a new cursor at the end. */
void cml_backlog_join(Backlog *backlog, Cursor *cursor);

void cml_backlog_leave(Backlog *backlog, const Cursor *cursor);

/* Appends values to a backlog that has a cursor. Returns the number appended, which falls short only without memory. */
size_t cml_backlog_write(Backlog *backlog, const char *values, size_t count);

/* Moves the cursor over `count` values, and copies the values unless `out` is NULL. */
void cml_backlog_read(Backlog *backlog, Cursor *cursor, char *out, size_t count);

/* Forgets the cursors that stand furthest back, and returns their number. Copies the values that they had yet to read,
 * unless `out` is NULL. */
uint32_t cml_backlog_cut(Backlog *backlog, char *out);

/* Returns the number of values after the cursor. Without the lock, 0 means that there were none at some instant. */
INLINE size_t backlog_after(const Backlog *backlog, const Cursor *cursor)
{
    const uint64_t position = load_acquire(&cursor->position);
    return load_acquire(&backlog->end.position) - position;
}

INLINE size_t backlog_length(const Backlog *backlog)
{
    return backlog_after(backlog, &backlog->oldest);
}

/* The next two functions write and read one value, without a call unless the value ends a chunk. */
INLINE bool backlog_write_one(Backlog *backlog, const void *value)
{
    Cursor *end = &backlog->end;
    if (unlikely(end->cell + 1 == backlog->cells))
        return cml_backlog_write(backlog, value, 1) == 1;
    copy_value(end->chunk->values + end->cell++ * backlog->size, value, backlog->size);
    store_release(&end->position, load_relaxed(&end->position) + 1);
    return true;
}

INLINE void backlog_read_one(Backlog *backlog, Cursor *cursor, void *out)
{
    Chunk *chunk = cursor->chunk;
    const size_t cell = cursor->cell;
    if (unlikely(cell + 1 == backlog->cells || !out)) {
        cml_backlog_read(backlog, cursor, out, 1);
        return;
    }
    copy_value(out, chunk->values + cell * backlog->size, backlog->size);
    const uint64_t position = load_relaxed(&cursor->position);
    cursor->cell = cell + 1;
    store_release(&cursor->position, position + 1);
    chunk->cursors[cell + 1]++;
    if (--chunk->cursors[cell] == 0 && position == load_relaxed(&backlog->oldest.position)) {
        backlog->oldest.cell = cell + 1;
        store_release(&backlog->oldest.position, position + 1);
    }
}

#endif
