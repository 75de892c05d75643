#include "preload/code.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/loaded.h"

enum {
    CHUNK_BYTES = 256 << 10,
    LONGEST_BUILD_ID_BYTES = 64,
};

struct place *_Atomic code_buckets[CODE_BUCKETS];

static struct module *_Atomic modules;
static THREAD_OWN bool is_adding;

static const struct spur_site_class plain_declaration = {.name = ""};

void *code_take_memory(size_t size_bytes)
{
    static char *_Atomic next;
    size_bytes += -size_bytes % 64;
    for (char *own = next;;) {
        /* A chunk is aligned to its size, so the address tells how much of it is used. */
        size_t used_bytes = (uintptr_t)own % CHUNK_BYTES;
        if (used_bytes && used_bytes + size_bytes < CHUNK_BYTES) {
            if (atomic_compare_exchange_weak(&next, &own, own + size_bytes))
                return own;
            continue;
        }
        char *room = mmap(NULL, 2 * (size_t)CHUNK_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (room == MAP_FAILED)
            return NULL;
        room += -(uintptr_t)room % CHUNK_BYTES;
        next = room + size_bytes;
        return room;
    }
}

/* Modules */

struct search {
    uintptr_t address;
    struct loaded found;
};

static int try_module(struct dl_phdr_info *info, size_t size_bytes, void *context)
{
    (void)size_bytes;
    struct search *search = context;
    struct loaded module = loaded_describe(info);
    bool holds_it = search->address >= module.begin && search->address < module.end;
    if (holds_it)
        search->found = module;
    return holds_it;
}

static void make_key(struct module *module, const char *path, const char *identity)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */
    for (int part = 0; part < 2; part++)
        for (const char *at = part ? identity : path; *at; at++)
            hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001B3);
    snprintf(module->key, sizeof module->key, "%016" PRIx64, hash);
}

static bool describe(struct module *module, const struct loaded *loaded)
{
    /* A signal handler's stack may have no room for it. */
    char *path = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char identity[2 * LONGEST_BUILD_ID_BYTES + 1] = "";
    if (path == MAP_FAILED)
        return false;
    if (loaded->name)
        loaded_find_path(loaded, path);
    for (size_t i = 0; i < loaded->build_id_bytes && i < LONGEST_BUILD_ID_BYTES; i++)
        snprintf(identity + 2 * i, 3, "%02x", loaded->build_id[i]);
    struct stat status;
    if (!identity[0] && stat(path, &status) == 0)
        snprintf(identity, sizeof identity, MODULE_STAMP_FORMAT, (long long)status.st_size,
                 (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    *module = (struct module){.begin = loaded->begin,
                              .end = loaded->end,
                              .bias = loaded->bias,
                              .site.declaration = &plain_declaration};
    make_key(module, path, identity);
    bool is_known = spur_hooks_register(
        &module->site, &(struct class_description){
                           .name = "module",
                           .level = LOWEST_LEVEL,
                           .role = CLASS_ROLE_MODULE,
                           .has_source = true,
                           .is_unnamed = true,
                           .state_rules = "",
                           .source = {.format = module->key, .file = path, .function = identity}});
    munmap(path, PATH_MAX);
    return is_known;
}

const struct module *code_known_module(uintptr_t address)
{
    const struct module *module = modules;
    while (module && (address < module->begin || address >= module->end))
        module = module->next;
    return module;
}

/* Code that no module holds, as a compiler's at run time, gets one with no file for each page. */
static const struct module *find_module(uintptr_t address)
{
    const struct module *known = code_known_module(address);
    if (known)
        return known;
    uintptr_t page = address - address % getpagesize();
    struct search search = {
        address, {.begin = page, .end = page + getpagesize(), .bias = page - (uint32_t)page}};
    struct module *module = code_take_memory(sizeof *module);
    dl_iterate_phdr(try_module, &search);
    if (!module || !describe(module, &search.found))
        return NULL;
    const struct module_verdict *verdict = spur_hooks_await_verdict(&module->site);
    if (verdict) {
        module->verdict = *verdict;
        module->listed = verdict->addresses;
    }
    for (module->next = modules; !atomic_compare_exchange_weak(&modules, &module->next, module);)
        continue;
    return module;
}

static void forget_unloaded(void)
{
    bool has_news = false;
    for (struct module *module = modules; module; module = module->next) {
        struct search search = {.address = module->begin};
        if (module->end && !dl_iterate_phdr(try_module, &search)) {
            module->end = 0;
            has_news = true;
        }
    }
    for (size_t i = 0; has_news && i < CODE_BUCKETS; i++)
        for (struct place *place = code_buckets[i]; place; place = place->next)
            if (!place->module->end)
                place->address = NULL;
}

/* The next module may get the same addresses. */
EXPORTED int dlclose(void *handle)
{
    int result = NEXT(dlclose)(handle), saved_errno = errno;
    forget_unloaded();
    errno = saved_errno;
    return result;
}

/* Places */

bool code_register(const struct place *place, struct spur_site *site,
                   struct class_description class)
{
    class.has_source = class.is_unnamed = true;
    class.state_rules = "";
    class.source = (struct spur_site_source){
        .format = place->module->key, .file = "", .function = "", .line = place->offset};
    return spur_hooks_register(site, &class);
}

static struct place *add(const void *address, const void *kind, place_preparer *prepare)
{
    const struct module *module = find_module((uintptr_t)address);
    struct place *place = module ? code_take_memory(sizeof *place) : NULL;
    if (!place)
        return NULL;
    *place = (struct place){address, .kind = kind, .module = module,
                            .offset = (uint32_t)((uintptr_t)address - module->bias)};
    if (!prepare(place))
        return NULL;
    struct place *_Atomic *bucket = code_bucket_of(address);
    for (place->next = *bucket; !atomic_compare_exchange_weak(bucket, &place->next, place);)
        continue;
    return place;
}

struct place *code_add(const void *address, const void *kind, place_preparer *prepare)
{
    if (is_adding || preload_is_too_early())
        return NULL;
    int saved_errno = errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    is_adding = true;
    struct place *place = add(address, kind, prepare);
    is_adding = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return place;
}
