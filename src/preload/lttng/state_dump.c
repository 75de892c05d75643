#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preload/loaded.h"
#include "preload/lttng/providers.h"

enum {
    DEBUG_LINE = 13
};

static struct spur_dynamic_event *binary_event, *build_id_event;

static int dump_module(struct dl_phdr_info *info, size_t size_bytes, void *context)
{
    (void)size_bytes, (void)context;
    struct loaded module = loaded_describe(info);
    char path[PATH_MAX] = "";
    loaded_find_path(&module, path);
    spur_dynamic_emit(binary_event, (union spur_dynamic_value[]){{.u64 = module.begin},
                                                                 {.u64 = module.end - module.begin},
                                                                 {.text = path},
                                                                 {.u64 = module.bias != 0},
                                                                 {.u64 = module.build_id != NULL},
                                                                 {.u64 = 0}});
    if (module.build_id)
        spur_dynamic_emit(build_id_event,
                          (union spur_dynamic_value[]){{.u64 = module.begin},
                                                       {.data = module.build_id},
                                                       {.u64 = module.build_id_bytes}});
    return 0;
}

static void dump(void)
{
    dl_iterate_phdr(dump_module, NULL);
}

void state_dump_emit(void)
{
    static const struct spur_dynamic_field binary[] = {{"baddr", .scalar = SPUR_SCALAR_X64},
                                                       {"memsz", .scalar = SPUR_SCALAR_U64},
                                                       {"path", .shape = SPUR_SHAPE_STRING},
                                                       {.name = "is_pic"},
                                                       {.name = "has_build_id"},
                                                       {.name = "has_debug_link"}};
    static const struct spur_dynamic_field build_id[] = {{"baddr", .scalar = SPUR_SCALAR_X64},
                                                         {"build_id", .shape = SPUR_SHAPE_BYTES}};
    if (binary_event)
        return;
    binary_event = spur_hooks_declare("lttng_ust_statedump:bin_info", DEBUG_LINE, binary, 6);
    build_id_event = spur_hooks_declare("lttng_ust_statedump:build_id", DEBUG_LINE, build_id, 2);
    dump();
    pthread_atfork(NULL, NULL, dump);
}
