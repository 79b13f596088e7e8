#include "debug/text.h"

#include <stdlib.h>
#include <string.h>

#include "sched/thread.h"

bool cml_text_open(Text *text)
{
    *text = (Text){0};
    text->stream = open_memstream(&text->text, &text->size);
    return text->stream != NULL;
}

char *cml_text_close(Text *text)
{
    const bool is_incomplete = text->is_incomplete || ferror(text->stream) != 0;
    if (fclose(text->stream) == 0 && !is_incomplete)
        return text->text;
    free(text->text);
    return NULL;
}

void cml_lines_end_line(Lines *lines)
{
    (void)fputc('\0', lines->text.stream);
    lines->count++;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Writes the lines in order, and equal lines once. Returns false without memory. */
static bool fold(FILE *stream, char *text, size_t count)
{
    char **lines = calloc(count + 1, sizeof *lines);
    if (!lines)
        return false;
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1) {
        cml_make_printable(text);
        lines[i] = text;
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    (void)fprintf(stream, " (%zu in all)", count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(lines[end], lines[first]) == 0)
            end++;
        (void)fprintf(stream, "\n  %s", lines[first]);
        if (end - first > 1)
            (void)fprintf(stream, " (%zu such threads)", end - first);
    }
    free(lines);
    return true;
}

void cml_lines_fold_into(Lines *lines, Text *report)
{
    char *text = cml_text_close(&lines->text);
    report->is_incomplete |= !text || !fold(report->stream, text, lines->count);
    free(text);
}
