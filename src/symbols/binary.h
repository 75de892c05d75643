/*
 * The symbols and the debug information of one ELF file. libdw is loaded with the first, so that no
 * other command waits for it. Use a binary from one thread at a time.
 */
#ifndef SPUR_SYMBOLS_BINARY_H
#define SPUR_SYMBOLS_BINARY_H

#include "base/buffer.h"
#include "base/error.h"

struct symbol_entry {
    uint64_t address;
    uint64_t size_bytes;
    const char *name; /* mangled */
    int rank;         /* of several at one address, the highest is its name */
};

struct source_line {
    const char *file; /* NULL if it is not known */
    uint32_t line;
};

/* A site of <sys/sdt.h>. Its texts last as long as the binary. */
struct static_probe {
    const char *provider, *name, *arguments;
    uint64_t address;
    uint64_t semaphore; /* its address, or 0 */
};

typedef VECTOR(struct static_probe) static_probes;

/* Separate debug information is sought as GDB does, below `debug_folder` or, if that is NULL,
 * /usr/lib/debug. Nothing is fetched from a network. */
struct binary *binary_open(const char *path, const char *debug_folder, struct spur_error *error);

/* Accepts NULL. */
void binary_close(struct binary *binary);

/* In hexadecimal; empty if it has none. */
const char *binary_build_id(const struct binary *binary);

/* The address that its first part has in the file. */
uint64_t binary_base(const struct binary *binary);

/* Whether a section has that text among its bytes. */
bool binary_mentions(struct binary *binary, const char *section, const char *text);

/* False if no part of the file is loaded there. */
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset_bytes);

/* By address, with the best name of each last. */
const struct symbol_entry *binary_functions(struct binary *binary, size_t *count);

/* The function that holds the address, or NULL. */
const struct symbol_entry *binary_function_at(struct binary *binary, uint64_t address);

/* Of a variable. */
bool binary_find_data(struct binary *binary, const char *name, uint64_t *address);

/* For inlined code, it is the line that calls it in the function itself. */
struct source_line binary_line_at(struct binary *binary, uint64_t address);

/* The line at which the function there starts. */
struct source_line binary_function_line(struct binary *binary, uint64_t address);

/* The name and the start that the debug information gives that function. NULL if it gives none. */
const char *binary_declared_function(struct binary *binary, uint64_t address, uint64_t *start);

/* Reads all tables of lines now, if they are small, so that no later question takes long. */
void binary_prepare_lines(struct binary *binary);

/* False without memory. */
bool binary_list_probes(struct binary *binary, static_probes *probes);

/* Appends the name as C++ spells it, or else as it is. */
void demangle(struct buffer *out, const char *name);

#endif
