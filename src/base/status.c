/* Statuses and errno, as users see them. */
#include <cml.h>
#include <stdlib.h>
#include <string.h>

#include "base/sanitizer.h"

enum {
    FIRST_DEFINABLE = -5200, /* higher statuses are errno's and the core library's */
    BUCKETS = 256,           /* keeps a look-up short with thousands of definitions */
};

/* A definition in a bucket is constant, and is never freed, since callers keep its message. */
typedef struct Definition {
    const struct Definition *next;
    int status;
    char message[];
} Definition;

/* The compare-and-swap in cml_status_define pairs with the acquires of readers. */
static const Definition *_Atomic buckets[BUCKETS];

static const char *find_message(const Definition *definition, ssize_t status)
{
    race_acquire(buckets);
    while (definition && definition->status != status)
        definition = definition->next;
    return definition ? definition->message : NULL;
}

static Definition *definition_new(int status, const char *message)
{
    const size_t size = strlen(message) + 1;
    Definition *definition = malloc(sizeof *definition + size);
    if (definition) {
        definition->status = status;
        memcpy(definition->message, message, size);
        race_release(buckets);
    }
    return definition;
}

int cml_status_define(int status, const char *message)
{
    if (status > FIRST_DEFINABLE || !message)
        return -EINVAL;
    const Definition *_Atomic *bucket = &buckets[(size_t)status % BUCKETS];
    Definition *definition = NULL;
    const char *known = NULL;
    for (const Definition *first = load_acquire(bucket); !(known = find_message(first, status));) {
        if (!definition && !(definition = definition_new(status, message)))
            return -ENOMEM;
        definition->next = first;
        if (atomic_compare_exchange_strong(bucket, &first, definition))
            return CML_OK;
    }
    free(definition);
    return strcmp(known, message) == 0 ? CML_OK : -EEXIST;
}

const char *cml_strerror(ssize_t status)
{
    switch (status) {
    case CML_CLOSED:
        return "Closed";
    case CML_CANCELED:
        return "Canceled";
    case CML_TIMEOUT:
        return "Time limit passed";
    case CML_AGAIN:
        return "Would have to wait";
    case CML_ALREADY:
        return "Already written";
    case CML_DEADLOCK:
        return "Deadlock";
    case CML_FAILED:
        return "A thread failed";
    case CML_NO_RUN:
        return "Not inside cml_run";
    case CML_NO_ANSWER:
        return "Temporary failure in name resolution";
    default:
        break;
    }
    if (status >= 0)
        return "Success";
    /* libc's message for a known number is constant. The message for another number may lie in a shared buffer. */
    if (status >= -EHWPOISON)
        return strerror((int)-status);
    const char *message = find_message(load_acquire(&buckets[(size_t)status % BUCKETS]), status);
    return message ? message : "Unknown status";
}

/* libc declares its own function const. The volatile pointer makes the compiler call that function each time, with LTO
 * too. */
int *cml_errno_raw(void)
{
    static int *(*const volatile locate)(void) = __errno_location;
    return locate();
}
