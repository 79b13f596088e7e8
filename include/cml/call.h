/* Whole calls: a function's return as an event, and races between functions.
 *
 * Each function runs on a new thread that ends before the choice or race returns, so it may use its caller's variables.
 * The thread inherits its caller's custodian, scoped values and stack size, but not its mutexes. Only the caller
 * cancels the thread, so the caller's shield covers the thread too. */
#ifndef CML_CALL_H
#define CML_CALL_H

#include "event.h"

CML_API_ cml_event cml_on_return_raw(const char *site, cml_fn *fn, void *arg) CML_CHECKED_;

/* Ready once fn(arg) has returned, with fn's result, or CML_FAILED if fn fails. Each choice that offers the event calls
 * fn again. If another event is chosen, fn is canceled and ends before the choice returns. Unlike other events, this
 * event has an effect even then: fn's work remains and only its result is dropped, so fn should store its output
 * through arg. A try neither calls fn nor finds the event ready. Outside a run the event is ready with CML_NO_RUN. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_return(cml_fn *fn, void *arg)
{
    return cml_on_return_raw(NULL, fn, arg);
}
#define cml_on_return(...) cml_on_return_raw(CML_HERE_, __VA_ARGS__)

/* One of the calls of cml_race. */
typedef struct {
    cml_fn *fn;
    void *arg;
    cml_time delay; /* counted from the call of cml_race */
    int result;     /* set by cml_race: fn's result, CML_FAILED, or CML_CANCELED if the racer never started */
} cml_racer;

CML_API_ int cml_race_raw(const char *site, cml_racer *racers, size_t count) CML_CHECKED_;

/* Returns the index of the first racer to return 0 or more, or the earliest error if all fail. A racer starts after its
 * delay, or once all earlier racers have failed, so the first starts at once. The first success cancels the other
 * racers, and the call waits for them to end. Every `result` is stored, so check each for a second success. If the
 * caller is canceled or out of time, the call cancels the racers, waits for them, and returns that reason unless a
 * racer succeeded. A racer that cannot be spawned fails with -ENOMEM. Returns -EINVAL for no racers, and CML_NO_RUN
 * outside a run. */
CML_INLINE_ CML_CHECKED_ int cml_race(cml_racer *racers, size_t count)
{
    return cml_race_raw(NULL, racers, count);
}
#define cml_race(...) cml_race_raw(CML_HERE_, __VA_ARGS__)

#endif
