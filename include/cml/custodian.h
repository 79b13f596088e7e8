/* Custodians: owners of things that must be closed and released, however the code that made them ends. */
#ifndef CML_CUSTODIAN_H
#define CML_CUSTODIAN_H

#include "base.h"

/* An owner of things and of child custodians. A counted object. */
typedef struct cml_custodian cml_custodian;

/* A child of the current custodian; the caller releases it, which does not shut it down. NULL on failure.
 * Needs a run. */
CML_API_ cml_custodian *cml_custodian_new(void);

/* Closes the owned descriptors, calls the hooks and shuts down the children, newest first. What is owned is
 * released once no thread uses the custodian. It stops no thread, and a second call returns at once. */
CML_API_ void cml_custodian_shutdown(cml_custodian *custodian);

/* Gives fn(arg), with the custodian current during the call. Needs a run. */
CML_API_ int cml_with_custodian(cml_custodian *custodian, cml_fn *fn, void *arg);

/* Gives fn(arg), under a new custodian that is shut down however fn is left. Needs a run. */
CML_API_ int cml_contained(cml_fn *fn, void *arg);

/* Gives the caller's reference to the current custodian, and returns the object. On failure it releases the
 * object and returns NULL. Needs a run. */
#define cml_own(object) CML_LIKE_(cml_own_raw, object)

/* As cml_own, for anything that release(thing) disposes of. */
CML_API_ void *cml_own_with(void *thing, void (*release)(void *));

/* Has the current custodian call hook(arg) at its shutdown, or at once if that has begun. Needs a run. */
CML_API_ int cml_at_shutdown(void (*hook)(void *), void *arg) CML_CHECKED_;

CML_API_ void *cml_own_raw(void *object);

#endif
