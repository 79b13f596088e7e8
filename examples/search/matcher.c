#include "matcher.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Span text;
    const char *hit; /* remembered, so that each pattern crosses a block once; the block's end for none */
} Pattern;

struct Matcher {
    const char *position; /* the start of the first line that is still to be searched */
    const char *end;
    size_t count;
    Pattern patterns[];
};

Matcher *matcher_new(const char *text)
{
    size_t count = 1;
    for (const char *c = text; *c; c++)
        count += *c == '\n';
    Matcher *matcher = malloc(sizeof *matcher + count * sizeof(Pattern));
    if (!matcher)
        return NULL;
    matcher->count = count;
    for (size_t i = 0; i < count; i++) {
        const size_t length = strcspn(text, "\n");
        matcher->patterns[i].text = (Span){text, length};
        text += length + 1;
    }
    return matcher;
}

static const char *find(const Matcher *matcher, Span text)
{
    const char *hit = memmem(matcher->position, (size_t)(matcher->end - matcher->position), text.start, text.length);
    return hit ? hit : matcher->end;
}

void matcher_start(Matcher *matcher, Span block)
{
    matcher->position = block.start;
    matcher->end = block.start + block.length;
    for (size_t i = 0; i < matcher->count; i++)
        matcher->patterns[i].hit = find(matcher, matcher->patterns[i].text);
}

bool matcher_next(Matcher *matcher, Span *line)
{
    const char *hit = matcher->end;
    for (size_t i = 0; i < matcher->count; i++) {
        Pattern *pattern = &matcher->patterns[i];
        if (pattern->hit < matcher->position)
            pattern->hit = find(matcher, pattern->text);
        if (pattern->hit < hit)
            hit = pattern->hit;
    }
    if (hit == matcher->end)
        return false;

    const char *newline_before = memrchr(matcher->position, '\n', (size_t)(hit - matcher->position));
    const char *newline_after = memchr(hit, '\n', (size_t)(matcher->end - hit));
    line->start = newline_before ? newline_before + 1 : matcher->position;
    matcher->position = newline_after + 1;
    line->length = (size_t)(matcher->position - line->start);
    return true;
}
