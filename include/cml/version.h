/* The library's version. Before 1.0 each minor version may change the ABI, and has its own soname. */
#ifndef CML_VERSION_H
#define CML_VERSION_H

#include "macros.h"

/* The version of the header. */
#define CML_VERSION_MAJOR 0
#define CML_VERSION_MINOR 2
#define CML_VERSION_PATCH 0

/* The header's version as a number: 1.2.3 is 10203. */
#define CML_VERSION_NUMBER (CML_VERSION_MAJOR * 10000 + CML_VERSION_MINOR * 100 + CML_VERSION_PATCH)

/* The header's version as text, such as "1.2.3". */
#define CML_VERSION CML_QUOTE_(CML_VERSION_MAJOR) "." CML_QUOTE_(CML_VERSION_MINOR) "." CML_QUOTE_(CML_VERSION_PATCH)

/* Returns the running library's CML_VERSION. Do not free the string. */
CML_API_ const char *cml_version(void);

/* Returns the running library's CML_VERSION_NUMBER. */
CML_API_ int cml_version_number(void);

#endif
