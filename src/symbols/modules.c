#include "symbols/modules.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/table.h"

enum {
    OFFSET_BITS = 40,
    MOST_FILES = 1 << 22,
};

#define NUMBER_BIT (UINT64_C(1) << 63)

/* One path with one build ID. */
struct module_file {
    const char *path;
    const char *build_id; /* NULL if it has none; empty if the trace has lost it */
    uint64_t index;
    _Atomic bool was_opened;
    struct binary *binary; /* or NULL */
    uint64_t base;
};

struct mapping {
    struct mapping *earlier; /* of its process */
    uint64_t begin, size_bytes;
    int64_t since_ns, until_ns;
    int64_t dump_ns; /* it was there when its dump began, and before the process's first */
    bool is_movable;
    struct module_file *file;
};

struct process {
    struct mapping *latest;
    int64_t dump_ns;
    bool was_dumped;
};

struct module_map {
    struct symbol_options options;
    struct table processes;
    struct table files_by_key;
    VECTOR(struct module_file *) files;
    struct arena arena;
    pthread_mutex_t mutex; /* for the rest, and for the binaries */
    struct table descriptions;
    struct spur_error problem;
};

struct module_map *module_map_new(struct symbol_options options)
{
    struct module_map *map = calloc(1, sizeof *map);
    if (map)
        map->options = options;
    return map;
}

void module_map_free(struct module_map *map)
{
    if (!map)
        return;
    for (size_t i = 0; i < map->files.count; i++)
        binary_close(map->files.items[i]->binary);
    VECTOR_FREE(&map->files);
    table_free(&map->processes);
    table_free(&map->files_by_key);
    table_free(&map->descriptions);
    arena_free(&map->arena);
    free(map);
}

/* Filling */

static struct process *add_process(struct module_map *map, int64_t number)
{
    void **slot = table_slot_pair(&map->processes, (uint64_t)number, 0);
    if (slot && !*slot)
        *slot = arena_copy(&map->arena, &(struct process){.dump_ns = INT64_MIN},
                           sizeof(struct process));
    return slot ? *slot : NULL;
}

static struct mapping *latest_of(const struct module_map *map, int64_t process)
{
    void **slot = table_find_pair(&map->processes, (uint64_t)process, 0);
    return slot && *slot ? ((struct process *)*slot)->latest : NULL;
}

static struct module_file *add_file(struct module_map *map, const char *path, const char *build_id)
{
    char *key = arena_printf(&map->arena, "%s %s", build_id ? build_id : "-", path);
    void **slot = key && map->files.count < MOST_FILES
                      ? table_slot(&map->files_by_key, key, strlen(key))
                      : NULL;
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct module_file *file = ARENA_NEW(&map->arena, struct module_file);
    if (!file || !VECTOR_PUSH(&map->files, file))
        return NULL;
    char *space = strchr(key, ' ');
    *space = '\0';
    *file = (struct module_file){space + 1, build_id ? key : NULL, .index = map->files.count - 1};
    return *slot = file;
}

static struct mapping *find_loaded(const struct module_map *map, struct process_address at)
{
    struct mapping *mapping = latest_of(map, at.process);
    while (mapping && (mapping->begin != at.address || mapping->until_ns != INT64_MAX))
        mapping = mapping->earlier;
    return mapping;
}

bool module_map_begin_dump(struct module_map *map, struct process_address at)
{
    struct process *process = add_process(map, at.process);
    if (!process)
        return false;
    for (struct mapping *mapping = process->latest; mapping; mapping = mapping->earlier)
        mapping->until_ns = MIN(mapping->until_ns, at.time_ns);
    process->dump_ns = process->was_dumped || process->latest ? at.time_ns : INT64_MIN;
    process->was_dumped = true;
    return true;
}

bool module_map_load(struct module_map *map, struct process_address at, uint64_t size_bytes,
                     const char *path, bool is_movable, bool has_build_id)
{
    const struct mapping *known = find_loaded(map, at);
    if (!size_bytes || (known && strcmp(known->file->path, path) == 0))
        return true;
    struct process *process = add_process(map, at.process);
    struct mapping *mapping = ARENA_NEW(&map->arena, struct mapping);
    struct module_file *file = add_file(map, path, has_build_id ? "" : NULL);
    if (!process || !mapping || !file)
        return false;
    *mapping = (struct mapping){process->latest, at.address,       size_bytes, at.time_ns,
                                INT64_MAX,       process->dump_ns, is_movable, file};
    /* What lay there has gone, and so this was not there before. */
    for (struct mapping *other = process->latest; other; other = other->earlier)
        if (other->begin < at.address + size_bytes &&
            at.address < other->begin + other->size_bytes) {
            other->until_ns = MIN(other->until_ns, at.time_ns);
            mapping->dump_ns = MAX(mapping->dump_ns, other->until_ns);
        }
    process->latest = mapping;
    return true;
}

bool module_map_identify(struct module_map *map, struct process_address at, const char *build_id)
{
    struct mapping *mapping = find_loaded(map, at);
    struct module_file *file = mapping ? add_file(map, mapping->file->path, build_id) : NULL;
    if (file)
        mapping->file = file;
    return file || !mapping;
}

void module_map_unload(struct module_map *map, struct process_address at)
{
    struct mapping *mapping = find_loaded(map, at);
    if (mapping)
        mapping->until_ns = at.time_ns;
}

/* Asking */

static const struct mapping *find_mapping(const struct module_map *map, struct process_address at,
                                          bool looks_ahead)
{
    const struct mapping *mapping = latest_of(map, at.process);
    while (mapping &&
           (at.address - mapping->begin >= mapping->size_bytes || at.time_ns >= mapping->until_ns ||
            at.time_ns < (looks_ahead ? mapping->dump_ns : mapping->since_ns)))
        mapping = mapping->earlier;
    return mapping;
}

static const char *local_path(struct module_map *map, const struct module_file *file)
{
    const char *prefix = map->options.target_prefix;
    return prefix ? arena_printf(&map->arena, "%s%s%s", prefix, *file->path == '/' ? "" : "/",
                                 file->path)
                  : file->path;
}

/* Under the mutex. */
static void open_file(struct module_map *map, struct module_file *file)
{
    struct spur_error error = {0};
    const char *path = file->was_opened ? NULL : local_path(map, file);
    if (path && (file->binary = binary_open(path, map->options.debug_folder, &error)) &&
        file->build_id &&
        (!*file->build_id || strcmp(file->build_id, binary_build_id(file->binary)) != 0)) {
        error_set(&error, SPUR_EIO,
                  *file->build_id ? "%s: it is another build than the one that was traced"
                                  : "%s: the trace lacks its build ID",
                  path);
        binary_close(file->binary);
        file->binary = NULL;
    }
    if (path && file->binary)
        file->base = binary_base(file->binary);
    if (!map->problem.code)
        map->problem = error;
    file->was_opened = true;
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t address)
{
    return mapping->is_movable ? address - mapping->begin + mapping->file->base : address;
}

uint64_t module_map_number(struct module_map *map, struct process_address at)
{
    const struct mapping *mapping = find_mapping(map, at, true);
    if (mapping && !mapping->file->was_opened) {
        pthread_mutex_lock(&map->mutex);
        open_file(map, mapping->file);
        pthread_mutex_unlock(&map->mutex);
    }
    return mapping && mapping->file->binary && !(offset_in(mapping, at.address) >> OFFSET_BITS)
               ? NUMBER_BIT | mapping->file->index << OFFSET_BITS | offset_in(mapping, at.address)
               : at.address & ~NUMBER_BIT;
}

static const char *last_part(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

const char *module_map_name(struct module_map *map, uint64_t number, struct arena *arena,
                            struct source_line *source)
{
    if (!(number & NUMBER_BIT))
        return NULL;
    const struct module_file *file = map->files.items[(number & ~NUMBER_BIT) >> OFFSET_BITS];
    uint64_t offset = number % (UINT64_C(1) << OFFSET_BITS);
    struct buffer text = {0};
    pthread_mutex_lock(&map->mutex);
    const struct symbol_entry *symbol = binary_function_at(file->binary, offset);
    *source = binary_function_line(file->binary, offset);
    pthread_mutex_unlock(&map->mutex);
    if (symbol)
        demangle(&text, symbol->name);
    else
        buffer_printf(&text, "%s+0x%" PRIx64, last_part(file->path), offset);
    const char *name = text.failed ? NULL : arena_string(arena, text.data, text.size);
    buffer_free(&text);
    return name;
}

/* Under the mutex. */
static const char **describe(struct module_map *map, const struct mapping *mapping,
                             uint64_t address)
{
    struct arena *arena = &map->arena;
    const char **texts = ARENA_ARRAY(arena, const char *, 3),
               *path = local_path(map, mapping->file);
    if (!texts || !path)
        return NULL;
    open_file(map, mapping->file);
    struct binary *binary = mapping->file->binary;
    if (!binary && mapping->file->build_id) {
        texts[0] = texts[1] = texts[2] = "";
        return texts;
    }
    uint64_t offset = offset_in(mapping, address), start = 0;
    const char *function = binary ? binary_declared_function(binary, offset, &start) : NULL;
    const struct symbol_entry *symbol =
        binary && !function ? binary_function_at(binary, offset) : NULL;
    struct source_line source = binary ? binary_line_at(binary, offset) : (struct source_line){0};
    bool is_full = map->options.has_full_paths;
    texts[0] = arena_printf(arena, "%s%c%#" PRIx64, is_full ? path : last_part(path),
                            mapping->is_movable ? '+' : '@',
                            mapping->is_movable ? address - mapping->begin : address);
    texts[1] = function || symbol
                   ? arena_printf(arena, "%s+%#" PRIx64, symbol ? symbol->name : function,
                                  offset - (symbol ? symbol->address : start))
                   : "";
    texts[2] = source.file
                   ? arena_printf(arena, "%s:%" PRIu32,
                                  is_full ? source.file : last_part(source.file), source.line)
                   : "";
    return texts[0] && texts[1] && texts[2] ? texts : NULL;
}

const char *const *module_map_describe(struct module_map *map, struct process_address at)
{
    static const char *const nothing[] = {"", "", ""};
    const struct mapping *mapping = find_mapping(map, at, false);
    if (!mapping)
        return nothing;
    pthread_mutex_lock(&map->mutex);
    void **slot = table_slot_pair(&map->descriptions, (uintptr_t)mapping, at.address);
    if (slot && !*slot)
        *slot = describe(map, mapping, at.address);
    const char *const *texts = slot ? *slot : NULL;
    pthread_mutex_unlock(&map->mutex);
    return texts;
}

const char *module_map_problem(const struct module_map *map)
{
    return map->problem.code ? map->problem.message : NULL;
}
