/* Embedding: runs in the background, and descriptors through which another event loop waits for channels. */
#ifndef CML_RUNTIME_H
#define CML_RUNTIME_H

#include "event.h"
#include "thread.h"

CML_API_ int cml_runtime_start_raw(cml_runtime **out, const cml_options *options, size_t options_size) CML_CHECKED_;

/* Starts a run on OS threads of its own, and stores its handle in *out, or NULL on failure. options may be NULL. Any OS
 * thread may then spawn into the run, by cml_spawn_options.runtime. The run has no main thread, is never reported as
 * deadlocked, and lasts until cml_runtime_stop. Returns CML_OK or -errno. The call is not a wait. */
CML_INLINE_ CML_CHECKED_ int cml_runtime_start(cml_runtime **out, const cml_options *options)
{
    return cml_runtime_start_raw(out, options, sizeof(cml_options));
}

/* Ends the run as main's return would, waits for its threads, and frees it. Cancellation and limits do not cut the wait
 * short. Returns CML_OK, or CML_FAILED if a thread has failed; cml_run_error then has the message. From the start of
 * the call on, and for ever after, a spawn or a further stop with this handle returns CML_CLOSED.
 *
 * A caller that the run would have to wait for, such as one of its threads, only begins the ending and gets -EDEADLK.
 * Another thread must then call this function to finish. */
CML_API_ int cml_runtime_stop(cml_runtime *runtime);

/* A descriptor that becomes readable when one of a list of events may be ready. A counted object. */
typedef struct cml_notifier cml_notifier;

/* Makes a notifier, which the caller releases, and stores it in *out, or NULL on failure. The notifier copies the
 * events and retains their objects; the values that they point to must last as long as the notifier. It accepts
 * cml_on_send, cml_on_recv, cml_on_mvar_put, cml_on_mvar_take, cml_on_ivar, cml_on_nack, cml_on_group, cml_on_join,
 * cml_always and cml_never. Returns CML_OK, -EINVAL for any other event, or -errno. */
CML_API_ int cml_notifier_new(cml_notifier **out, const cml_event *events, size_t count) CML_CHECKED_;

/* Returns the descriptor, for poll or the like, or -EINVAL. Do not read, write or close it. Once readable, the
 * descriptor stays so until cml_notifier_try returns CML_AGAIN. Waiting for it commits no event. */
CML_API_ int cml_notifier_fd(cml_notifier *notifier) CML_CHECKED_;

/* As cml_try_choose_n over the notifier's events. Where none is ready, it also makes the descriptor unreadable until
 * one may be. */
CML_API_ cml_choice cml_notifier_try(cml_notifier *notifier) CML_CHECKED_;

#endif
