/* An errand: a run that is performed on an OS thread of its own, so that its starter is free meanwhile. */
#ifndef RUN_ERRAND_H
#define RUN_ERRAND_H

#include "channel/ivar.h"
#include "thread/run_state.h"

typedef enum { ERRAND_STARTING, ERRAND_UNDER_WAY, ERRAND_OVER } ErrandStage;

typedef struct {
    Run *run;
    pthread_t os_thread;
    _Atomic uint32_t stage; /* an ErrandStage, and a futex */
    Ivar *outcome;          /* receives the result of cml_run_perform */
    int status;
} Errand;

/* Returns CML_OK or -errno. After CML_OK, cml_errand_finish must follow. */
int cml_errand_start(Errand *errand, Run *run);

/* Sets the stage, and wakes whoever waits on that futex. */
void cml_errand_reach(Errand *errand, ErrandStage stage);

/* Waits for the run to end, and returns the result of cml_run_perform. Cancels the run's main thread at once if
 * `cancels` is set, and otherwise when the caller is interrupted. */
int cml_errand_finish(Errand *errand, bool cancels);

#endif
