/* Whole calls: a function that runs to its end as an event, and a race between such functions.
 *
 * Each function runs on a thread of its own, which has ended by the time the choice or the race returns, so the
 * function may use its caller's variables. The thread has its caller's custodian, scoped values and stack size, but not
 * its mutexes. Only its caller cancels the thread, so a shield around the caller covers the thread too. */
#ifndef CML_CALL_H
#define CML_CALL_H

#include "event.h"

CML_API_ cml_event cml_on_return_raw(const char *site, cml_fn *fn, void *arg) CML_CHECKED_;

/* Ready once fn(arg) has returned, with fn's result, or with CML_FAILED if fn fails. Each choice that offers the event
 * calls fn anew. If the event loses, fn is canceled, and has ended before the choice returns. Unlike any other event it
 * has an effect even then: what fn did stands and only its result is dropped, so fn should store what it makes through
 * arg. A try neither calls fn nor finds the event ready. Outside a run the event is ready with CML_NO_RUN. */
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

/* Returns the index of the first racer to return 0 or more. If every racer fails, returns the error that came earliest.
 * A racer starts after its delay, or once all the racers before it have failed, so the first starts at once. The first
 * success cancels the other racers, and the call waits for their ends. Every `result` is stored, so look there for a
 * second success. A caller that is canceled or out of time cancels the racers, waits for them, and gets that reason
 * unless a racer succeeded. A racer for which there is no memory fails with -ENOMEM. Returns -EINVAL for no racers, and
 * CML_NO_RUN outside a run. */
CML_INLINE_ CML_CHECKED_ int cml_race(cml_racer *racers, size_t count)
{
    return cml_race_raw(NULL, racers, count);
}
#define cml_race(...) cml_race_raw(CML_HERE_, __VA_ARGS__)

#endif
