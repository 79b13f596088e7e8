/* Statuses, counted objects and time. */
#ifndef CML_BASE_H
#define CML_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "macros.h"

/* Zero or more means success. System errors are returned as -errno and differ from these statuses, so a peer's
 * ETIMEDOUT is never mistaken for the caller's time limit. */
enum {
    CML_OK = 0,
    CML_CLOSED = -5001,    /* the channel or descriptor is closed */
    CML_CANCELED = -5002,  /* this branch lost, or this thread must end: clean up and return */
    CML_TIMEOUT = -5003,   /* the time limit has passed */
    CML_AGAIN = -5004,     /* a try would have had to wait */
    CML_ALREADY = -5005,   /* the ivar was already written */
    CML_DEADLOCK = -5006,  /* every thread waits, and nothing can wake one */
    CML_FAILED = -5007,    /* a thread called cml_fail */
    CML_NO_RUN = -5008,    /* this call works only inside a run */
    CML_NO_ANSWER = -5009, /* the name servers failed or were silent; a later lookup may succeed */
};

/* Returns a message that describes any status, including those of TLS and cml_status_define. Do not free the
 * message. */
CML_API_ const char *cml_strerror(ssize_t status);

/* Evaluates the argument and, if it is negative, returns it from the enclosing function, which must return int or
 * ssize_t. */
#define CML_TRY(...) CML_TRY_AS_(CML_FRESH_, __VA_ARGS__)

/* The function of a thread, branch or scoped call. A negative result is a status. */
typedef int cml_fn(void *arg);

/* Adds a reference to a channel or other counted object, and returns the object. An object's creator holds its first
 * reference. */
#define cml_retain(object) CML_LIKE_(cml_retain_raw, object)

/* Releases a reference. Releasing the last reference frees the object. NULL is ignored. */
#define cml_release(object) cml_release_raw(CML_OBJECT_(object))

/* Closes a channel, barrier, descriptor, stream, signal subscription or object of extend.h, and wakes its waiters. The
 * caller keeps its reference. Returns CML_CLOSED if the object was already closed, and -EINVAL for other kinds of
 * object. Waits only to deliver buffered output; see stream.h. */
#define cml_close(object) cml_close_raw(CML_OBJECT_(object))

/* Nanoseconds on the monotonic clock. A negative duration counts as zero, and sums saturate. */
typedef int64_t cml_time;
#define CML_US(n) ((cml_time)((n)*INT64_C(1000)))
#define CML_MS(n) ((cml_time)((n)*INT64_C(1000000)))
#define CML_SECONDS(n) ((cml_time)((n)*INT64_C(1000000000)))
#define CML_FOREVER INT64_MAX /* never expires */

/* Returns the current time, which is virtual if the caller's run uses virtual time. */
CML_API_ cml_time cml_now(void);

/* Waits for at least the duration. */
CML_API_ int cml_sleep(cml_time duration) CML_CHECKED_;

CML_API_ void *cml_retain_raw(void *object);
CML_API_ void cml_release_raw(void *object);
CML_API_ int cml_close_raw(void *object);
CML_API_ void *cml_box_new_raw(size_t size) CML_CHECKED_;
CML_API_ void cml_box_free_raw(void *box, size_t size);

/* Compilers cache errno's address across calls, during which a thread may change workers. */
CML_API_ int *cml_errno_raw(void);
#undef errno
#define errno (*cml_errno_raw())

#endif
