#include <cml.h>

const char *cml_version(void)
{
    return CML_VERSION;
}

int cml_version_number(void)
{
    return CML_VERSION_NUMBER;
}
