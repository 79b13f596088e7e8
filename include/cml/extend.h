/* Objects, events and statuses of your own.
 *
 * Some of the functions that you supply here are confined: the library calls them in the middle of a choice or under a
 * lock, so they must be brief and must return. They may make calls that are not waits, such as cml_try_send, and no
 * other thread gets the worker meanwhile. A wait in one returns CML_CANCELED, even under cml_shielded. cml_fail or a
 * C++ exception in one ends the process. */
#ifndef CML_EXTEND_H
#define CML_EXTEND_H

#include "stream.h"

/* The first member of a struct that is to be a counted object. Such a struct cannot be assigned as a whole. */
#define CML_OBJECT_HEADER const struct cml_header_ cml_counted_

/* What the objects of one type do. Any field may be NULL, but is_ready and commit go together.
 *
 * is_ready and commit are confined. They run under the object's lock, on any thread that uses the object. Under such a
 * lock, cml_object_update, cml_on_object and cml_close return -EDEADLK for every object that cml_object_new has made.
 * destroy and close run shielded, with no lock held. */
typedef struct {
    /* Releases what the object holds, after its last release. The library then frees the object. */
    void (*destroy)(void *object);
    /* Runs once, at the first cml_close or at the shutdown of a custodian that owns the object. */
    void (*close)(void *object);
    /* Whether the request can be granted now. The answer may depend only on the request and on fields that change under
     * the object's lock. It has no effect. */
    bool (*is_ready)(const void *object, int64_t request);
    /* Grants a request that is ready and has won its choice, and returns the event's result. */
    int (*commit)(void *object, int64_t request, void *data);
} cml_object_type;

/* Returns a new, zeroed T, which is a struct that starts with CML_OBJECT_HEADER, or NULL. The type is copied. The
 * caller holds the first reference. cml_retain, cml_release, cml_own, cml_named and cml_close accept the object, though
 * cml_close returns -EINVAL if the type has neither close nor is_ready. */
#define cml_object_new(T, ...)                                                                              \
    ((T *)cml_object_new_raw(CML_OBJECT_SIZE_(T), sizeof(cml_object_type), "the " #T " made at " CML_HERE_, \
                             __VA_ARGS__))

/* Calls fn(object, arg), confined and under the object's lock, and then grants the waiting requests that have become
 * ready. Returns fn's result. It is not a wait, and works after cml_close too. */
#define cml_object_update(object, ...) cml_object_update_raw(CML_OWN_OBJECT_(object), __VA_ARGS__)

/* Ready while is_ready(object, request) holds. If the event wins, its result is that of commit(object, request, data);
 * if it loses, commit is not called. Waiters with equal requests are served in order. Once the object is closed, a
 * request that is not ready returns CML_CLOSED. */
#define cml_on_object(object, ...) cml_on_object_raw(CML_OWN_OBJECT_(object), __VA_ARGS__)

/* A descriptor that another library owns, registered with one run. A counted object. */
typedef struct cml_borrowed cml_borrowed;

/* Registers fd with the caller's run, and stores an object that the caller releases. fd is not duplicated, changed or
 * closed, and its owner may close it before the release. A new descriptor needs a new borrow, even if it has the same
 * number. Returns -EPERM for a descriptor that is always ready, such as a regular file. Never waits. Needs a run. */
CML_API_ int cml_borrow(cml_borrowed **out, int fd) CML_CHECKED_;

/* A non-blocking operation of another library, as an event. step(arg) is confined, and runs on the choosing thread,
 * whenever the choice looks at the event. Any result but CML_AGAIN commits the event, and is the event's result. After
 * CML_AGAIN the event waits until the descriptor is ready for `want`, which is CML_WANT_READ or CML_WANT_WRITE. The
 * event may then lose, so step keeps its progress for a later call. It need not drain the descriptor. As with poll(2),
 * closing the descriptor does not end a wait. Returns CML_NO_RUN outside the run that borrowed the descriptor. */
CML_API_ cml_event cml_on_operation(cml_borrowed *borrowed, int want, cml_fn *step, void *arg) CML_CHECKED_;

/* Has cml_strerror return a copy of the message for the status, from now on. Statuses from -10000 down are free for
 * programs and other libraries. Returns -EINVAL for a status that the core library reserves, and -EEXIST if the status
 * has another message already. */
CML_API_ int cml_status_define(int status, const char *message);

CML_API_ void *cml_object_new_raw(size_t size, size_t type_size, const char *label, const cml_object_type *type);
CML_API_ int cml_object_update_raw(void *object, int (*fn)(void *object, void *arg), void *arg);
CML_API_ cml_event cml_on_object_raw(void *object, int64_t request, void *data) CML_CHECKED_;

#endif
