/* Objects, events and statuses of your own.
 *
 * Some callbacks are "confined": the library calls them during a choice or under a lock, and no other thread gets the
 * worker meanwhile, so they must return quickly. They may make calls that are not waits, such as cml_try_send. Their
 * waits return CML_CANCELED, even under cml_shielded. cml_fail or a C++ exception in a confined function ends the
 * process. */
#ifndef CML_EXTEND_H
#define CML_EXTEND_H

#include "stream.h"

/* The first member of a struct that is a counted object. Such a struct cannot be assigned as a whole. */
#define CML_OBJECT_HEADER const struct cml_header_ cml_counted_

/* The callbacks of an object type. Any may be NULL, but is_ready and commit go together.
 *
 * is_ready and commit are confined, and run under the object's lock on any thread that uses the object. Under such a
 * lock, cml_object_update, cml_on_object and cml_close return -EDEADLK for every object from cml_object_new. destroy
 * and close run shielded and with no lock held, unless the last release is made under a lock. */
typedef struct {
    /* Releases what the object holds, after its last release. The library then frees the object. */
    void (*destroy)(void *object);
    /* Runs once, at the first cml_close or at the shutdown of a custodian that owns the object. */
    void (*close)(void *object);
    /* Returns whether the request can be granted now. Must have no effect, and depend only on the request and on fields
     * that change under the object's lock. */
    bool (*is_ready)(const void *object, int64_t request);
    /* Grants a ready request that has been chosen, and returns the event's result. */
    int (*commit)(void *object, int64_t request, void *data);
} cml_object_type;

/* Returns a new, zeroed T that the caller releases, or NULL. T is a struct that starts with CML_OBJECT_HEADER. The
 * cml_object_type is copied. cml_retain, cml_release, cml_own, cml_named and cml_close accept the object, though
 * cml_close returns -EINVAL if the type has neither close nor is_ready. */
#define cml_object_new(T, ...)                                                                              \
    ((T *)cml_object_new_raw(CML_OBJECT_SIZE_(T), sizeof(cml_object_type), "the " #T " made at " CML_HERE_, \
                             __VA_ARGS__))

/* Calls fn(object, arg), confined and under the object's lock, then grants the waiting requests that have become ready.
 * Returns fn's result. The call is not a wait, and also works after cml_close. */
#define cml_object_update(object, ...) cml_object_update_raw(CML_OWN_OBJECT_(object), __VA_ARGS__)

/* Ready while is_ready(object, request) is true. Only if the event is chosen is commit(object, request, data) called,
 * and its result is the event's. Waiters with equal requests are served in order. Once the object is closed, a request
 * that is not ready returns CML_CLOSED. */
#define cml_on_object(object, ...) cml_on_object_raw(CML_OWN_OBJECT_(object), __VA_ARGS__)

/* A descriptor that another library owns, registered with one run. A counted object. */
typedef struct cml_borrowed cml_borrowed;

/* Registers fd with the caller's run, and stores an object that the caller releases. fd is not duplicated, changed or
 * closed, and its owner may close it before the release. A new descriptor needs a new borrow, even with the same
 * number. Returns -EPERM for an always-ready descriptor, such as a regular file, and CML_NO_RUN outside a run. Never
 * waits. */
CML_API_ int cml_borrow(cml_borrowed **out, int fd) CML_CHECKED_;

/* Makes another library's non-blocking operation an event. The choosing thread calls step(arg), confined, whenever the
 * choice examines the event. Any result but CML_AGAIN commits the event and becomes its result. After CML_AGAIN the
 * event waits until the descriptor is ready for `want`, which is CML_WANT_READ or CML_WANT_WRITE. Another event may
 * then be chosen, so step must keep its progress for a later call. step need not drain the descriptor. As with poll(2),
 * closing the descriptor does not end a wait. Returns CML_NO_RUN outside the run that borrowed the descriptor. */
CML_API_ cml_event cml_on_operation(cml_borrowed *borrowed, int want, cml_fn *step, void *arg) CML_CHECKED_;

/* Makes cml_strerror return a copy of the message for the status. Statuses from -10000 down are free for programs and
 * other libraries. Returns -EINVAL for a status that libcml reserves, and -EEXIST if the status already has another
 * message. */
CML_API_ int cml_status_define(int status, const char *message);

CML_API_ void *cml_object_new_raw(size_t size, size_t type_size, const char *label, const cml_object_type *type);
CML_API_ int cml_object_update_raw(void *object, int (*fn)(void *object, void *arg), void *arg);
CML_API_ cml_event cml_on_object_raw(void *object, int64_t request, void *data) CML_CHECKED_;

#endif
