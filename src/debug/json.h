/* Escapes any bytes for use inside a JSON string. */
#ifndef DEBUG_JSON_H
#define DEBUG_JSON_H

enum { JSON_TEXT_SIZE = 512 }; /* holds any usual label with its path, and fits on a small stack */

/* A byte that is not part of valid UTF-8 becomes U+FFFD. A long text is cut between two characters. */
void cml_json_escape(char out[static JSON_TEXT_SIZE], const char *text);

#endif
