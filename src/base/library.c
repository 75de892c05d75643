#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *file, const char *const *names, void *calls)
{
    void *handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL), *call = handle;
    for (size_t i = 0; call && names[i]; i++) {
        call = dlsym(handle, names[i]);
        memcpy((char *)calls + i * sizeof call, (void *)&call, sizeof call);
    }
    return call;
}
