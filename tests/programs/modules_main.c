/* Visits each module, and loads the plug-in that the argument names twice. */
#include <dlfcn.h>

#include "modules.h"

/* The other modules give this name different fields. */
SPUR_EVENT(modules, clash, SPUR_INFO, SPUR_U64(number));

int main(int argc, char **argv)
{
    SPUR_EMIT(modules, visit, "main");
    SPUR_EMIT(modules, clash, 7);
    visit_file();
    visit_library();
    for (int i = 0; i < 2 && argc > 1; i++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        if (!plugin)
            return 1;
        void (*visit)(void);
        *(void **)&visit = dlsym(plugin, "visit_plugin");
        visit();
        dlclose(plugin);
    }
    SPUR_EMIT(modules, visit, "end");
    return 0;
}
