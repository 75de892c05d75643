/*
 * The layout of trace-cmd's files, versions 6 and 7: see trace-cmd.dat(5). libtracecmd is not used,
 * since it refuses a file that is cut short, and does not give the text of the events' formats.
 */
#ifndef SPUR_FORMATS_FTRACE_DAT_FILE_H
#define SPUR_FORMATS_FTRACE_DAT_FILE_H

#include "formats/ftrace/format.h"
#include "import/import.h"

#define DAT_MAGIC "\027\010Dtracing"

enum {
    LARGEST_PAGE_BYTES = 1 << 20,
};

enum dat_compression {
    DAT_PLAIN,
    DAT_ZLIB,
    DAT_ZSTD,
};

/* The pages of one CPU in one instance. */
struct dat_pages {
    const char *instance; /* "" for the main one */
    int64_t cpu;          /* NOT_TOLD if the file was cut before it said: then of several CPUs */
    uint64_t offset, size_bytes;
    uint32_t page_bytes;
    bool is_compressed;
};

struct dat_format {
    const char *system;
    const char *text;
};

/* Zero it first, and set the import. Texts end with a NUL, and are NULL if the file lacks them. */
struct dat_file {
    struct import *import;
    int fd;
    struct kernel_machine machine;
    uint32_t page_bytes;
    enum dat_compression compression;
    const char *page_format, *messages, *commands, *uname, *clock;
    VECTOR(struct dat_format) formats;
    VECTOR(struct dat_pages) pages;
    int64_t offset_ns;
    uint32_t tick_multiplier, tick_shift; /* or 0 */
    uint64_t dropped_count;
    size_t loaded_bytes;
    struct arena arena;
};

/* Close it even if this fails. */
bool dat_file_open(struct dat_file *file);
void dat_file_close(struct dat_file *file);

/*
 * Restores the compressed chunk that starts there, with its two sizes, and moves past it. It gives
 * as much as it can of one that the file's end cuts, and returns whether it was whole.
 */
bool dat_file_unpack(struct dat_file *file, uint64_t *offset, struct buffer *out);

#endif
