/* Rare schedules made common, in a build with CML_PERTURB. In any other build these functions are empty.
 *
 * Each step of a protocol is followed by perturb(), which may hold the OS thread up. The thresholds that keep slow
 * paths rare are lowered too, so that biases are given and revoked, and segments made and freed, all the time. */
#ifndef BASE_PERTURB_H
#define BASE_PERTURB_H

#include "base/compiler.h"

#ifdef CML_PERTURB
#define USUAL_OR_PERTURBED(usual, perturbed) (perturbed)
#define perturb() cml_perturb()
#define perturb_seed(seed) cml_perturb_seed(seed)
#else
#define USUAL_OR_PERTURBED(usual, perturbed) (usual)
#define perturb() ((void)0)
#define perturb_seed(seed) ((void)(seed))
#endif

void cml_perturb(void);

/* Picks the few points that delay often from now on. The others seldom do. */
void cml_perturb_seed(uint64_t seed);

#endif
