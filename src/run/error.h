/* The message that cml_run_error returns, which each thread keeps for its last run. */
#ifndef RUN_ERROR_H
#define RUN_ERROR_H

/* Replaces the caller's message, and takes ownership of the new message, which is from malloc or NULL. */
void cml_run_error_set(char *message);

#endif
