/* Has no tracer of its own, and visits the plug-in that the argument names. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    void (*visit)(void);
    *(void **)&visit = dlsym(plugin, "visit_plugin");
    visit();
    return 0;
}
