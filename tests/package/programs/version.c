/* Prints the version, once the header and the library have been seen to agree on it. */
#include <cml.h>
#include <string.h>

#include "expect.h"

#if CML_VERSION_NUMBER < 100
#error "the preprocessor can compare versions"
#endif

int main(void)
{
    EXPECT(strcmp(cml_version(), CML_VERSION) == 0 && cml_version_number() == CML_VERSION_NUMBER);
    printf("%d.%d.%d\n%s\n", CML_VERSION_MAJOR, CML_VERSION_MINOR, CML_VERSION_PATCH, cml_version());
    return 0;
}
