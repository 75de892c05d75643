/*
 * Which binary each process had at each address and time, as LTTng's state dump tells it, and so
 * what an address in its events stands for. Once it is filled, any thread may ask.
 */
#ifndef SPUR_SYMBOLS_MODULES_H
#define SPUR_SYMBOLS_MODULES_H

#include "base/arena.h"
#include "symbols/binary.h"

/* Babeltrace's --debug-info-*. The texts may be NULL. */
struct symbol_options {
    const char *debug_folder;
    const char *target_prefix;
    bool has_full_paths;
};

struct module_map;

/* An address of some process at some time. */
struct process_address {
    int64_t process;
    int64_t time_ns;
    uint64_t address;
};

/* NULL without memory. What the options point to must outlast it. */
struct module_map *module_map_new(struct symbol_options options);

/* Accepts NULL. */
void module_map_free(struct module_map *map);

/* Filling it, in order of time. These fail without memory. The address is a module's first address.
 */

bool module_map_begin_dump(struct module_map *map, struct process_address at);
bool module_map_load(struct module_map *map, struct process_address at, uint64_t size_bytes,
                     const char *path, bool is_movable, bool has_build_id);
bool module_map_identify(struct module_map *map, struct process_address at, const char *build_id);
void module_map_unload(struct module_map *map, struct process_address at);

/* Asking */

/*
 * A number that stands for the function at that address, whatever the process. It is the address
 * itself where its binary is not at hand.
 */
uint64_t module_map_number(struct module_map *map, struct process_address at);

/* Of such a number. NULL for an address, and without memory. */
const char *module_map_name(struct module_map *map, uint64_t number, struct arena *arena,
                            struct source_line *source);

/* Babeltrace's `bin`, `func` and `src`. They last as long as the map. NULL without memory. */
const char *const *module_map_describe(struct module_map *map, struct process_address at);

/* Why the first binary that was asked for gave no names, or NULL. */
const char *module_map_problem(const struct module_map *map);

#endif
