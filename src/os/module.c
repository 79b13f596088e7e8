#include "os/module.h"

#include <dlfcn.h>
#include <stddef.h>
#include <sys/auxv.h>

/* Every program links this file, which is compiled without LTO, so this file's ELF note limits the whole module's. */
#include "arch/elf_note.h"

/* A process without these functions has no plugins, and need not link them. */
#pragma weak dladdr
#pragma weak dlopen

void cml_module_pin(void)
{
    static const char landmark = 0;
    Dl_info module;
    Dl_info program;
    if (!dladdr || !dlopen || !dladdr(&landmark, &module))
        return;
    if (!dladdr((const void *)getauxval(AT_PHDR), &program) || module.dli_fbase != program.dli_fbase)
        (void)dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
