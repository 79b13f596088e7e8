#include "structure/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "structure/spawn.h"

enum { MOST_EVENTS_NAMED = 8 };

/* The threads' lines, each ending in a NUL. */
typedef struct {
    FILE *text;
    size_t count;
} Lines;

static void describe_offers(FILE *text, const Thread *thread)
{
    uint32_t events = 0;
    for (uint32_t i = 0; thread->waiting && i < thread->offer_count; i++) {
        const Offer *offer = &thread->offers[i];
        if (offer->source && events++ < MOST_EVENTS_NAMED)
            (void)fprintf(text, "%s %s %s", events > 1 ? ", or" : "", offer->source->purpose,
                          offer->object ? offer->object->label : "a descriptor");
    }
    if (events == 0)
        (void)fputs(" for ever, on cml_never or a timer of CML_FOREVER", text);
    else if (events > MOST_EVENTS_NAMED)
        (void)fprintf(text, ", or on %u more events", events - MOST_EVENTS_NAMED);
}

static void describe(Host *host, Green *green, void *arg)
{
    Lines *lines = arg;
    char label[THREAD_LABEL_SIZE];
    cml_thread_label(&green->thread, label);
    (void)fprintf(lines->text, "%s waits", label);
    lock(&host->locker, &green->thread.lock, RANK_LEAF);
    describe_offers(lines->text, &green->thread);
    unlock(&host->locker, &green->thread.lock, RANK_LEAF);
    (void)fputc('\0', lines->text);
    lines->count++;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Closes a memory stream, and gives its text or NULL. */
static char *finish_text(FILE *stream, char *const *text)
{
    const bool has_failed = ferror(stream) != 0;
    if (fclose(stream) == 0 && !has_failed)
        return *text;
    free(*text);
    return NULL;
}

static char *fold(const char **lines, size_t count)
{
    char *report = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&report, &size);
    if (!stream)
        return NULL;
    qsort(lines, count, sizeof *lines, compare_lines);
    (void)fprintf(stream, "deadlock: every thread waits, and nothing can wake one (%zu in all)", count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(lines[end], lines[first]) == 0)
            end++;
        (void)fprintf(stream, "\n  %s", lines[first]);
        if (end - first > 1)
            (void)fprintf(stream, " (%zu such threads)", end - first);
    }
    return finish_text(stream, &report);
}

char *cml_report_deadlock(Host *host, Run *run)
{
    char *text = NULL;
    size_t size = 0;
    Lines described = {open_memstream(&text, &size), 0};
    if (!described.text)
        return NULL;
    race_ignore_begin();
    cml_each_thread(host, run, describe, &described);
    text = finish_text(described.text, &text);
    const char **lines = text ? calloc(described.count + 1, sizeof *lines) : NULL;
    char *report = NULL;
    if (lines) {
        for (size_t i = 0; i < described.count; i++)
            lines[i] = i == 0 ? text : lines[i - 1] + strlen(lines[i - 1]) + 1;
        report = fold(lines, described.count);
    }
    free(lines);
    free(text);
    race_ignore_end();
    return report;
}
