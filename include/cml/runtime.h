/* Embedding: runs in the background, and descriptors through which another event loop waits for channels. */
#ifndef CML_RUNTIME_H
#define CML_RUNTIME_H

#include "event.h"
#include "thread.h"

CML_API_ int cml_runtime_start_raw(cml_runtime **out, const cml_options *options, size_t options_size) CML_CHECKED_;

/* Starts a run on new OS threads, and stores its handle in *out, or NULL on failure. options may be NULL. Any OS thread
 * may then spawn into the run through cml_spawn_options.runtime. The run has no main thread, is never reported as
 * deadlocked, and lasts until cml_runtime_stop. Returns CML_OK or -errno. The call is not a wait. */
CML_INLINE_ CML_CHECKED_ int cml_runtime_start(cml_runtime **out, const cml_options *options)
{
    return cml_runtime_start_raw(out, options, sizeof(cml_options));
}

/* Cancels the run's threads, waits for them, and frees the run. Cancellation and time limits do not interrupt the wait.
 * Returns CML_OK, or CML_FAILED if a thread has failed; cml_run_error then returns the message. Once the call has
 * begun, every spawn or further stop with this handle returns CML_CLOSED.
 *
 * If the run would have to wait for the caller, as for one of its own threads, the stop only begins and returns
 * -EDEADLK. Another thread must then call this function to finish. */
CML_API_ int cml_runtime_stop(cml_runtime *runtime);

/* A counted object whose descriptor becomes readable when one of its events may be ready. */
typedef struct cml_notifier cml_notifier;

/* Creates a notifier that the caller releases, and stores it in *out, or NULL on failure. The notifier copies the
 * events and retains their objects; the values that they point to must outlive the notifier. It accepts cml_on_send,
 * cml_on_recv, cml_on_mvar_put, cml_on_mvar_take, cml_on_ivar, cml_on_nack, cml_on_group, cml_on_join, cml_always and
 * cml_never. Returns CML_OK, -EINVAL for any other event, or -errno. */
CML_API_ int cml_notifier_new(cml_notifier **out, const cml_event *events, size_t count) CML_CHECKED_;

/* Returns the descriptor to poll, or -EINVAL. Do not read, write or close it. A readable descriptor stays readable
 * until cml_notifier_try returns CML_AGAIN. Polling commits no event. */
CML_API_ int cml_notifier_fd(cml_notifier *notifier) CML_CHECKED_;

/* Calls cml_try_choose_n on the notifier's events. If none is ready, the descriptor becomes unreadable until an event
 * may be ready. */
CML_API_ cml_choice cml_notifier_try(cml_notifier *notifier) CML_CHECKED_;

#endif
