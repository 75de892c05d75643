/* binary.h for a build without libdw's headers. Nothing opens, so nothing else is called. */
#include "symbols/binary.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */
struct binary *binary_open(const char *path, const char *debug_folder, struct spur_error *error)
{
    error_set(error, SPUR_EIO,
              "%s: this spur was built without symbols; install libdw (Debian: libdw-dev), and "
              "build it again",
              path);
    return NULL;
}

#define NEVER(type, name, ...)                      \
    type name(struct binary *binary, ##__VA_ARGS__) \
    {                                               \
        abort();                                    \
    }

void binary_close(struct binary *binary)
{
}

const char *binary_build_id(const struct binary *binary)
{
    abort();
}

uint64_t binary_base(const struct binary *binary)
{
    abort();
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset_bytes)
{
    abort();
}

NEVER(bool, binary_mentions, const char *section, const char *text)
NEVER(const struct symbol_entry *, binary_functions, size_t *count)
NEVER(const struct symbol_entry *, binary_function_at, uint64_t address)
NEVER(bool, binary_find_data, const char *name, uint64_t *address)
NEVER(struct source_line, binary_line_at, uint64_t address)
NEVER(struct source_line, binary_function_line, uint64_t address)
NEVER(const char *, binary_declared_function, uint64_t address, uint64_t *start)
NEVER(void, binary_prepare_lines)
NEVER(bool, binary_list_probes, static_probes *probes)
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
