#include "sched/thread.h"

enum { LONGEST_PART = THREAD_LABEL_SIZE / 2 - 32 };

/* A name must not be able to break the line, or to control a terminal. */
static char printable(char c)
{
    return (char)((unsigned char)c < ' ' || c == '\x7f' ? '?' : c);
}

void cml_make_printable(char *text)
{
    for (; *text != '\0'; text++)
        *text = printable(*text);
}

static char *append(char *end, const char *text)
{
    for (size_t i = 0; i < LONGEST_PART && text[i] != '\0'; i++)
        *end++ = printable(text[i]);
    *end = '\0';
    return end;
}

void cml_thread_label(const Thread *thread, char label[static THREAD_LABEL_SIZE])
{
    char *end = append(label, thread->scheduler ? "thread" : "outside thread");
    if (thread->name)
        end = append(append(append(end, " \""), thread->name), "\"");
    if (thread->site)
        append(append(append(end, " (spawned at "), thread->site), ")");
}
