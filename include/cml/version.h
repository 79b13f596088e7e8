/* The library's version. Before 1.0 each minor version may change the ABI, and has a soname of its own. */
#ifndef CML_VERSION_H
#define CML_VERSION_H

#include "macros.h"

/* The version of the header. */
#define CML_VERSION_MAJOR 0
#define CML_VERSION_MINOR 1
#define CML_VERSION_PATCH 0

/* The same as one number, for comparisons: 1.2.3 is 10203. */
#define CML_VERSION_NUMBER (CML_VERSION_MAJOR * 10000 + CML_VERSION_MINOR * 100 + CML_VERSION_PATCH)

/* The same as text, such as "1.2.3". */
#define CML_VERSION CML_QUOTE_(CML_VERSION_MAJOR) "." CML_QUOTE_(CML_VERSION_MINOR) "." CML_QUOTE_(CML_VERSION_PATCH)

/* CML_VERSION of the library that is running. The caller does not free it. */
CML_API_ const char *cml_version(void);

/* CML_VERSION_NUMBER of the library that is running. */
CML_API_ int cml_version_number(void);

#endif
