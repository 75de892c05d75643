/* The calls into libelf and libdw, and what the files of a binary share. */
#ifndef SPUR_SYMBOLS_ELFUTILS_H
#define SPUR_SYMBOLS_ELFUTILS_H

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/library.h"
#include "base/table.h"
#include "symbols/binary.h"

/* clang-format off */
#define ELFUTILS_CALLS(X)                                                                       \
    X(elf_version) X(elf_begin) X(elf_end) X(elf_kind) X(elf_rawfile) X(elf_nextscn)            \
    X(elf_getdata) X(elf_strptr) X(elf_getshdrstrndx) X(elf_getphdrnum) X(gelf_getclass)        \
    X(gelf_getshdr) X(gelf_getphdr) X(gelf_getsym) X(gelf_getnote) X(dwelf_elf_gnu_build_id)    \
    X(dwelf_elf_gnu_debuglink) X(dwarf_begin_elf) X(dwarf_end) X(dwarf_get_units)               \
    X(dwarf_ranges) X(dwarf_getsrc_die) X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_child)         \
    X(dwarf_siblingof) X(dwarf_tag) X(dwarf_haspc) X(dwarf_attr) X(dwarf_formudata)             \
    X(dwarf_formstring) X(dwarf_getsrcfiles) X(dwarf_filesrc) X(dwarf_diename) X(dwarf_entrypc) \
    X(dwarf_decl_file) X(dwarf_decl_line)
/* clang-format on */

extern struct elfutils {
    ELFUTILS_CALLS(LIBRARY_MEMBER)
} elfutils;

/* A stretch of code, and the unit or the function that it belongs to. */
struct code_range {
    uint64_t begin, end;
    Dwarf_Die die;
};

struct code_ranges {
    struct code_range *items; /* by address */
    size_t count, capacity;
};

struct binary {
    char *path, *debug_folder;
    Elf *elf;
    Elf *debug_elf; /* or NULL */
    int fds[2];
    struct stat opened; /* the first file, as it was */
    char build_id[2 * 64 + 1];
    bool has_sought_debug, has_functions, has_units;
    VECTOR(struct symbol_entry) functions;
    Dwarf *dwarf; /* or NULL */
    struct code_ranges units;
    struct table functions_of_units;
    struct table paths; /* of sources, from the root */
};

/* The file with its debug information, which may be its own. */
Elf *binary_debug_elf(struct binary *binary);

/* Whether the file was overwritten. What has been read from it since is then of no use. */
bool binary_has_changed(const struct binary *binary);

/* NULL if there is none. */
Elf_Data *binary_find_section(Elf *elf, const char *name, GElf_Shdr *header);

void binary_free_lines(struct binary *binary);

#endif
