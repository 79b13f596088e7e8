/* Usage: loader PLUGIN. Loads it, uses it and unloads it, on OS threads that begin before that and end after it. */
#include <dlfcn.h>
#include <pthread.h>

#include "expect.h"

static void *use_plugin(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin != NULL);
    int (*work)(void) = (int (*)(void))dlsym(plugin, "plugin_work");
    EXPECT(work != NULL);
    EXPECT(work() == 7 && dlclose(plugin) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, use_plugin, argv[1]) == 0 && pthread_join(thread, NULL) == 0);
    }
    use_plugin(argv[1]);
    return 0;
}
