#include "debug/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "debug/holders.h"
#include "debug/text.h"
#include "thread/registry.h"
#include "thread/roster.h"

/* These keep the line for a choice of thousands readable. A mutex that is held is named even after the first limit. */
enum { MOST_EVENTS_NAMED = 8, MOST_NAMED_WITH_MUTEXES = 16, MOST_HOLDINGS_NAMED = 4 };

/* One part of a report while it is being written: the threads of a run, or the outside threads. */
typedef struct {
    Lines lines;
    const Holders *holders;
} Section;

/* Down to describe_state, the caller holds the lock of the thread that is described. */

static const Thread *holder_awaited_by(const Offer *offer)
{
    const Object *mutex = cml_mutex_of_offer(offer);
    return mutex ? mutex->kind->holder(mutex) : NULL;
}

static void describe_offer(const Section *section, const Offer *offer, const Thread *holder)
{
    FILE *out = section->lines.text.stream;
    (void)fprintf(out, " %s %s", offer->source->purpose, offer->object ? offer->object->label : "a descriptor");
    if (!holder)
        return;
    const Holding *holding = cml_holders_of(section->holders, holder); /* the mutex may have changed hands since */
    (void)fprintf(out, ", %sheld by %s", cml_mutex_of_offer(offer) == offer->object ? "" : "whose mutex is ",
                  holding && holding->holder_label ? holding->holder_label : "another thread");
}

static bool involves_timer(const Offer *offer)
{
    return offer->source ? offer->has_timer : offer->amount != 0 && offer->amount != CML_FOREVER;
}

static void describe_offers(const Section *section, const Thread *thread)
{
    FILE *out = section->lines.text.stream;
    uint32_t events = 0;
    uint32_t named = 0;
    bool has_timer = thread->wait.deadline != CML_FOREVER;
    (void)fputs(" waits", out);
    for (uint32_t i = 0; i < thread->wait.offer_count; i++) {
        const Offer *offer = &thread->wait.offers[i];
        const Thread *holder = holder_awaited_by(offer);
        has_timer |= involves_timer(offer);
        events += offer->source != NULL;
        if (offer->source && named < (holder ? MOST_NAMED_WITH_MUTEXES : MOST_EVENTS_NAMED)) {
            (void)fputs(named++ > 0 ? ", or" : "", out);
            describe_offer(section, offer, holder);
        }
    }
    if (events > named)
        (void)fprintf(out, ", or on %u more events", events - named);
    if (has_timer)
        (void)fputs(events > 0 ? ", or for a timer" : " for a timer", out);
    else if (events == 0)
        (void)fputs(" on cml_never or a timer of CML_FOREVER", out);
}

static void describe_state(const Section *section, const Thread *thread)
{
    FILE *out = section->lines.text.stream;
    if (!context_is_saved(&thread->context))
        (void)fputs(" is running", out);
    else if (load_relaxed(&thread->life.is_in_blocking_call))
        (void)fputs(" is in cml_blocking", out);
    else if (cml_has_whole_offers(thread))
        describe_offers(section, thread);
    else
        (void)fputs(" is ready to run", out);
}

/* This sets the holder's line apart from those of threads with the same name, which would otherwise absorb it. */
static void describe_holdings(const Section *section, const Thread *thread)
{
    FILE *out = section->lines.text.stream;
    const Holding *first = cml_holders_of(section->holders, thread);
    if (!first)
        return;
    const Holding *end = section->holders->holdings + section->holders->count;
    size_t count = 0;
    for (; first + count < end && first[count].holder == thread; count++)
        if (count < MOST_HOLDINGS_NAMED)
            (void)fprintf(out, "%s %s", count == 0 ? "; it holds" : " and", first[count].mutex_label);
    if (count > MOST_HOLDINGS_NAMED)
        (void)fprintf(out, " and %zu more", count - MOST_HOLDINGS_NAMED);
}

static void begin_line(const Section *section, const Thread *thread)
{
    char label[THREAD_LABEL_SIZE];
    cml_thread_label(thread, label);
    (void)fputs(label, section->lines.text.stream);
}

static void describe_green(Host *host, Green *green, void *arg)
{
    Section *section = arg;
    Thread *thread = &green->thread;
    begin_line(section, thread);
    lock(&host->locker, &thread->lock, RANK_LEAF);
    describe_state(section, thread);
    unlock(&host->locker, &thread->lock, RANK_LEAF);
    describe_holdings(section, thread);
    cml_lines_end_line(&section->lines);
}

static void describe_newborns(Section *section, Scheduler *scheduler, List *tasks)
{
    LIST_FOR_EACH (link, tasks) {
        if (CONTAINER_OF(link, Task, link)->kind != TASK_NEWBORN)
            continue;
        const Newborn *newborn = CONTAINER_OF(link, Newborn, task.link);
        begin_line(section, &(Thread){.scheduler = scheduler, .name = newborn->name, .site = newborn->site});
        (void)fputs(" has yet to start", section->lines.text.stream);
        cml_lines_end_line(&section->lines);
    }
}

/* The places are visited against the usual flow of threads, so a thread that moves on meanwhile may be missed rather
 * than listed twice. */
static void describe_run(Host *host, Run *run, Section *section)
{
    Scheduler *scheduler = &run->scheduler;
    cml_each_thread(host, run, describe_green, section);
    for (unsigned i = 0; i < load_acquire(&scheduler->on_duty); i++) {
        Ready *ready = &crew_member(scheduler, i)->ready;
        lock(&host->locker, &ready->lock, RANK_LEAF);
        describe_newborns(section, scheduler, &ready->queue);
        describe_newborns(section, scheduler, &ready->fresh);
        unlock(&host->locker, &ready->lock, RANK_LEAF);
    }
    pthread_mutex_lock(&scheduler->mutex);
    describe_newborns(section, scheduler, &scheduler->inbox.threads);
    describe_newborns(section, scheduler, &scheduler->pinned_newborns.threads);
    describe_newborns(section, scheduler, &scheduler->handed_back);
    pthread_mutex_unlock(&scheduler->mutex);
}

static bool open_section(Section *section, const Holders *holders, Text *report)
{
    *section = (Section){.holders = holders};
    report->is_incomplete |= holders->lacks_memory || !cml_text_open(&section->lines.text);
    return section->lines.text.stream != NULL;
}

/* Ends a heading with the count of the run's threads, and adds their lines. */
static void list_run(Host *host, Run *run, const Holders *holders, Text *report)
{
    Section section;
    if (!open_section(&section, holders, report))
        return;
    describe_run(host, run, &section);
    cml_lines_fold_into(&section.lines, report);
}

static bool awaits_holder(const Thread *thread)
{
    for (uint32_t i = 0; i < thread->wait.offer_count; i++)
        if (holder_awaited_by(&thread->wait.offers[i]))
            return true;
    return false;
}

static void describe_outside(Host *host, Host *other, void *arg)
{
    Section *section = arg;
    Thread *thread = &other->outside;
    lock(&host->locker, &thread->lock, RANK_LEAF);
    if (cml_has_whole_offers(thread) && (awaits_holder(thread) || cml_holders_of(section->holders, thread))) {
        char label[OUTSIDE_LABEL_SIZE];
        cml_outside_label(other, label);
        (void)fputs(label, section->lines.text.stream);
        describe_offers(section, thread);
        describe_holdings(section, thread);
        cml_lines_end_line(&section->lines);
    }
    unlock(&host->locker, &thread->lock, RANK_LEAF);
}

/* Adds the outside threads that are links in a chain of waits for mutexes, if there are any. */
static void list_outside(Host *host, const Holders *holders, Text *dump)
{
    Section section;
    if (!open_section(&section, holders, dump))
        return;
    cml_each_host(host, describe_outside, &section);
    if (section.lines.count == 0) {
        free(cml_text_close(&section.lines.text));
        return;
    }
    (void)fputs("outside threads that wait, and need or hold a mutex", dump->stream);
    cml_lines_fold_into(&section.lines, dump);
    (void)fputc('\n', dump->stream);
}

static void write_deadlock(Host *host, List *runs, Run *run, Text *report)
{
    Holders holders = cml_holders_find(host, runs, run);
    (void)fputs("deadlock: every thread waits, and nothing can wake one", report->stream);
    list_run(host, run, &holders, report);
    cml_holders_free(&holders);
}

static void write_dump(Host *host, List *runs, Text *dump)
{
    Holders holders = cml_holders_find(host, runs, NULL);
    if (list_is_empty(runs))
        (void)fputs("no run is in progress\n", dump->stream);
    LIST_FOR_EACH (link, runs) {
        const Scheduler *scheduler = &run_at(link)->scheduler;
        (void)fprintf(dump->stream, "the threads of a run with %u worker%s and seed %" PRIu64, scheduler->worker_count,
                      scheduler->worker_count == 1 ? "" : "s", scheduler->seed);
        list_run(host, run_at(link), &holders, dump);
        (void)fputc('\n', dump->stream);
    }
    list_outside(host, &holders, dump);
    cml_holders_free(&holders);
}

char *cml_report_deadlock(Host *host, List *runs, Run *run)
{
    Text report;
    char *text = NULL;
    race_ignore_begin();
    if (cml_text_open(&report)) {
        write_deadlock(host, runs, run, &report);
        text = cml_text_close(&report);
    }
    race_ignore_end();
    return text;
}

char *cml_dump(void)
{
    Host *host = this_host();
    Text dump;
    char *text = NULL;
    race_ignore_begin();
    if (cml_text_open(&dump)) {
        write_dump(host, cml_registry_lock(), &dump);
        cml_registry_unlock();
        text = cml_text_close(&dump);
    }
    race_ignore_end();
    return text;
}
