#include "debug/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "thread/registry.h"
#include "thread/roster.h"

enum { MOST_EVENTS_NAMED = 8 }; /* keeps the line for a choice of thousands readable */

/* A text that grows. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
    bool has_failed;
} Text;

static bool text_open(Text *text)
{
    *text = (Text){0};
    text->stream = open_memstream(&text->text, &text->size);
    return text->stream != NULL;
}

/* Returns the text, or NULL if part of the text is missing. */
static char *text_close(Text *text)
{
    const bool has_failed = text->has_failed || ferror(text->stream) != 0;
    if (fclose(text->stream) == 0 && !has_failed)
        return text->text;
    free(text->text);
    return NULL;
}

/* A thread that holds a mutex. A waiter's line finds the label by the address, since the thread may end at any time. */
typedef struct {
    const Thread *thread;
    char *label;
} Holder;

/* The threads' lines, each ending in a NUL. */
typedef struct {
    Text text;
    size_t count;
    Holder *holders; /* sorted, once all are listed */
    size_t holder_count, holder_room;
} Lines;

static void list_holder(Host *host, Green *green, void *arg)
{
    (void)host;
    Lines *lines = arg;
    if (!load_relaxed(&green->thread.wait.holds) || lines->text.has_failed)
        return;
    if (lines->holder_count == lines->holder_room) {
        const size_t room = 2 * lines->holder_room + 1;
        Holder *holders = realloc(lines->holders, room * sizeof *holders);
        lines->text.has_failed = !holders;
        if (!holders)
            return;
        lines->holders = holders;
        lines->holder_room = room;
    }
    char label[THREAD_LABEL_SIZE];
    cml_thread_label(&green->thread, label);
    char *copy = strdup(label);
    lines->text.has_failed = !copy;
    lines->holders[lines->holder_count++] = (Holder){&green->thread, copy};
}

static int compare_holders(const void *a, const void *b)
{
    const uintptr_t first = (uintptr_t)((const Holder *)a)->thread;
    const uintptr_t second = (uintptr_t)((const Holder *)b)->thread;
    return (first > second) - (first < second);
}

static void describe_holder(const Lines *lines, const Object *object)
{
    const Holder wanted = {object && object->kind->holder ? object->kind->holder(object) : NULL, NULL};
    if (!wanted.thread)
        return;
    const Holder *holder = lines->holder_count > 0
                               ? bsearch(&wanted, lines->holders, lines->holder_count, sizeof wanted, compare_holders)
                               : NULL;
    (void)fprintf(lines->text.stream, ", held by %s",
                  holder && holder->label ? holder->label : "a thread outside this run");
}

static void begin_line(Lines *lines, const Thread *thread)
{
    char label[THREAD_LABEL_SIZE];
    cml_thread_label(thread, label);
    (void)fputs(label, lines->text.stream);
}

static void end_line(Lines *lines, const char *words)
{
    (void)fprintf(lines->text.stream, "%s%c", words, '\0');
    lines->count++;
}

static bool involves_timer(const Offer *offer)
{
    return offer->source ? offer->has_timer : offer->amount != 0 && offer->amount != CML_FOREVER;
}

static void describe_offers(const Lines *lines, const Thread *thread)
{
    FILE *text = lines->text.stream;
    uint32_t events = 0;
    bool has_timer = thread->wait.deadline != CML_FOREVER;
    (void)fputs(" waits", text);
    for (uint32_t i = 0; i < thread->wait.offer_count; i++) {
        const Offer *offer = &thread->wait.offers[i];
        has_timer |= involves_timer(offer);
        if (offer->source && events++ < MOST_EVENTS_NAMED) {
            (void)fprintf(text, "%s %s %s", events > 1 ? ", or" : "", offer->source->purpose,
                          offer->object ? offer->object->label : "a descriptor");
            describe_holder(lines, offer->object);
        }
    }
    if (events > MOST_EVENTS_NAMED)
        (void)fprintf(text, ", or on %u more events", events - MOST_EVENTS_NAMED);
    if (has_timer)
        (void)fputs(events > 0 ? ", or for a timer" : " for a timer", text);
    else if (events == 0)
        (void)fputs(" on cml_never or a timer of CML_FOREVER", text);
}

/* A thread's offers are whole once it has parked. The offers and their objects last until the thread is claimed, under
 * the thread's lock. */
static void describe(Host *host, Green *green, void *arg)
{
    Lines *lines = arg;
    Thread *thread = &green->thread;
    const char *state = "";
    begin_line(lines, thread);
    lock(&host->locker, &thread->lock, RANK_LEAF);
    if (!context_is_saved(&thread->context))
        state = " is running";
    else if (load_relaxed(&thread->life.is_in_blocking_call))
        state = " is in cml_blocking";
    else if (thread->task.waiting)
        describe_offers(lines, thread);
    else
        state = " is ready to run";
    unlock(&host->locker, &thread->lock, RANK_LEAF);
    end_line(lines, state);
}

static void describe_newborns(Lines *lines, Scheduler *scheduler, List *tasks)
{
    LIST_FOR_EACH (link, tasks) {
        if (CONTAINER_OF(link, Task, link)->kind != TASK_NEWBORN)
            continue;
        const Newborn *newborn = CONTAINER_OF(link, Newborn, task.link);
        begin_line(lines, &(Thread){.scheduler = scheduler, .name = newborn->name, .site = newborn->site});
        end_line(lines, " has yet to start");
    }
}

/* A thread that starts meanwhile may be missed, but is not listed twice. */
static void describe_all(Host *host, Run *run, Lines *lines)
{
    cml_each_thread(host, run, list_holder, lines);
    if (lines->holder_count > 0)
        qsort(lines->holders, lines->holder_count, sizeof *lines->holders, compare_holders);
    cml_each_thread(host, run, describe, lines);
    for (size_t i = 0; i < lines->holder_count; i++)
        free(lines->holders[i].label);
    free(lines->holders);
    for (unsigned i = 0; i < load_acquire(&run->scheduler.on_duty); i++) {
        Ready *ready = &crew_member(&run->scheduler, i)->ready;
        lock(&host->locker, &ready->lock, RANK_LEAF);
        describe_newborns(lines, &run->scheduler, &ready->queue);
        describe_newborns(lines, &run->scheduler, &ready->fresh);
        unlock(&host->locker, &ready->lock, RANK_LEAF);
    }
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

/* Ends a heading with the count of the run's threads, and adds their lines. */
static void list_threads(Host *host, Run *run, Text *report)
{
    Lines lines = {0};
    char *text = NULL;
    if (text_open(&lines.text)) {
        describe_all(host, run, &lines);
        text = text_close(&lines.text);
    }
    report->has_failed |= !text || !fold(report->stream, text, lines.count);
    free(text);
}

char *cml_report_deadlock(Host *host, Run *run)
{
    Text report;
    char *text = NULL;
    race_ignore_begin();
    if (text_open(&report)) {
        (void)fputs("deadlock: every thread waits, and nothing can wake one", report.stream);
        list_threads(host, run, &report);
        text = text_close(&report);
    }
    race_ignore_end();
    return text;
}

static void dump_run(Run *run, void *arg)
{
    Text *dump = arg;
    const unsigned workers = run->scheduler.worker_count;
    (void)fprintf(dump->stream, "the threads of a run with %u worker%s and seed %" PRIu64, workers,
                  workers == 1 ? "" : "s", run->scheduler.seed);
    list_threads(this_host(), run, dump);
    (void)fputc('\n', dump->stream);
}

char *cml_dump(void)
{
    Text dump;
    char *text = NULL;
    race_ignore_begin();
    if (text_open(&dump)) {
        cml_each_run(dump_run, &dump);
        if (ftell(dump.stream) == 0)
            (void)fputs("no run is in progress\n", dump.stream);
        text = text_close(&dump);
    }
    race_ignore_end();
    return text;
}
