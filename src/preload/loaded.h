/* A module as the loader has it. */
#ifndef SPUR_PRELOAD_LOADED_H
#define SPUR_PRELOAD_LOADED_H

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct loaded {
    const char *name; /* empty for the program itself */
    uintptr_t begin;
    uintptr_t end;
    uintptr_t bias;
    const unsigned char *build_id; /* or NULL */
    size_t build_id_bytes;
};

struct loaded loaded_describe(const struct dl_phdr_info *info);

/*
 * Whether that module itself exports the symbol. dlsym() cannot tell: it passes over old versions,
 * and gives the stub of a program that only takes a function's address.
 */
bool loaded_defines(const struct dl_phdr_info *info, const char *name);

/* Whether the loader itself holds that address. It takes no lock. */
bool loaded_is_loader(const void *address);

/* Gives a path from the root, if there is a file. */
void loaded_find_path(const struct loaded *module, char path[PATH_MAX]);

#endif
