/* The executable or shared object that the library is linked into. */
#ifndef OS_MODULE_H
#define OS_MODULE_H

/* Makes dlclose leave the module mapped, since signal handlers, thread destructors and OS threads point into the
 * module. */
void cml_module_pin(void);

#endif
