/* The one check that these programs need, in C and C++. They are built outside the project, and so without Check. */
#ifndef EXPECT_H
#define EXPECT_H

#include <stdio.h>
#include <stdlib.h>

static inline void expect_at(const char *file, int line, const char *text, int holds)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, text);
    _Exit(EXIT_FAILURE);
}

#define EXPECT(...) expect_at(__FILE__, __LINE__, #__VA_ARGS__, !!(__VA_ARGS__))

#endif
