#include "channel/broadcast/backlog.h"

/* A chunk of a page spreads an allocation over many values; a short backlog gets smaller chunks, to save memory. */
enum { CHUNK_BYTES = 4096, FEWEST_CELLS = 4, SHORT_BACKLOG_CELLS = 32 };

/* No cursor stands in a chunk that has been left behind, so the spare chunk's counts are all zero. */
static Chunk *chunk_new(Backlog *backlog)
{
    Chunk *chunk = backlog->spare;
    backlog->spare = NULL;
    if (chunk)
        return chunk;
    const size_t header = round_up(sizeof(Chunk) + backlog->cells * sizeof(uint32_t), CACHE_LINE);
    chunk = memory_new(header, backlog->cells, backlog->size);
    if (chunk) {
        memory_zero(chunk, header);
        chunk->values = (char *)chunk + header;
    }
    return chunk;
}

static void cursor_init(Cursor *cursor, Chunk *chunk, size_t cell, uint64_t position)
{
    cursor->chunk = chunk;
    cursor->cell = cell;
    atomic_init(&cursor->position, position);
}

/* The count must not take the cursor beyond the start of the next chunk. */
static void cursor_advance(const Backlog *backlog, Cursor *cursor, size_t count)
{
    cursor->cell += count;
    if (cursor->cell == backlog->cells) {
        cursor->chunk = cursor->chunk->next;
        cursor->cell = 0;
    }
    store_release(&cursor->position, load_relaxed(&cursor->position) + count);
}

bool cml_backlog_init(Backlog *backlog, size_t size, size_t longest)
{
    const size_t fitting = MAX_OF(CHUNK_BYTES / (sizeof(uint32_t) + size), FEWEST_CELLS);
    backlog->size = size;
    backlog->cells = MIN_OF(fitting, MAX_OF(longest, SHORT_BACKLOG_CELLS));
    backlog->spare = NULL;
    Chunk *first = chunk_new(backlog);
    cursor_init(&backlog->oldest, first, 0, 0);
    cursor_init(&backlog->end, first, 0, 0);
    return first != NULL;
}

void cml_backlog_destroy(Backlog *backlog)
{
    memory_free(backlog->end.chunk);
    memory_free(backlog->spare);
}

/* Moves `oldest` up to the hindmost cursor, or to the end if there is no cursor. */
static void trim(Backlog *backlog)
{
    Cursor *oldest = &backlog->oldest;
    for (;;) {
        Chunk *chunk = oldest->chunk;
        const size_t stop = chunk == backlog->end.chunk ? backlog->end.cell : backlog->cells;
        size_t cell = oldest->cell;
        while (cell + 4 <= stop && (chunk->cursors[cell] | chunk->cursors[cell + 1] | chunk->cursors[cell + 2] |
                                    chunk->cursors[cell + 3]) == 0)
            cell += 4;
        while (cell < stop && chunk->cursors[cell] == 0)
            cell++;
        cursor_advance(backlog, oldest, cell - oldest->cell);
        if (oldest->chunk == chunk)
            return;
        memory_free(backlog->spare);
        backlog->spare = chunk;
    }
}

void cml_backlog_join(Backlog *backlog, Cursor *cursor)
{
    cursor_init(cursor, backlog->end.chunk, backlog->end.cell, load_relaxed(&backlog->end.position));
    cursor->chunk->cursors[cursor->cell]++;
}

void cml_backlog_leave(Backlog *backlog, const Cursor *cursor)
{
    cursor->chunk->cursors[cursor->cell]--;
    trim(backlog);
}

size_t cml_backlog_write(Backlog *backlog, const char *values, size_t count)
{
    Cursor *end = &backlog->end;
    size_t written = 0;
    while (written < count) {
        const size_t piece = MIN_OF(count - written, backlog->cells - end->cell);
        if (end->cell + piece == backlog->cells) {
            end->chunk->next = chunk_new(backlog);
            if (!end->chunk->next)
                break;
        }
        copy_value(end->chunk->values + end->cell * backlog->size, values + written * backlog->size,
                   piece * backlog->size);
        cursor_advance(backlog, end, piece);
        written += piece;
    }
    return written;
}

void cml_backlog_read(Backlog *backlog, Cursor *cursor, char *out, size_t count)
{
    cursor->chunk->cursors[cursor->cell]--;
    for (size_t done = 0; done < count;) {
        const size_t piece = MIN_OF(count - done, backlog->cells - cursor->cell);
        if (out)
            copy_value(out + done * backlog->size, cursor->chunk->values + cursor->cell * backlog->size,
                       piece * backlog->size);
        cursor_advance(backlog, cursor, piece);
        done += piece;
    }
    cursor->chunk->cursors[cursor->cell]++;
    trim(backlog);
}

uint32_t cml_backlog_cut(Backlog *backlog, char *out)
{
    Cursor last;
    cursor_init(&last, backlog->oldest.chunk, backlog->oldest.cell, load_relaxed(&backlog->oldest.position));
    const uint32_t cursors = last.chunk->cursors[last.cell];
    last.chunk->cursors[last.cell] = 1;
    cml_backlog_read(backlog, &last, out, backlog_length(backlog));
    cml_backlog_leave(backlog, &last);
    return cursors;
}
