/*
 * An import's result, as a file that can be read from any time on. It is a cache for this machine,
 * so numbers are in its byte order.
 *
 *     events:    packed (packed.h), stream after stream, each in order of time and cut into parts
 *     contents:  numbers of 8 bytes and sized texts: the origin, environment, notices, threads,
 *                enumerations, classes, and each stream with its parts
 *     footer
 */
#ifndef SPUR_IMPORT_STORE_H
#define SPUR_IMPORT_STORE_H

#include "base/cache.h"
#include "import/import.h"

/* It changes with the layout, and with anything else that makes an import's result differ. */
#define STORE_MAGIC UINT64_C(0x5350555249303034)

struct store_footer {
    uint64_t magic;
    uint64_t contents_offset;
    uint64_t contents_bytes;
    uint32_t contents_crc;
    uint8_t stamp[STAMP_BYTES];
};

struct store_part {
    uint64_t offset;
    uint64_t size_bytes;
    struct time_range times;
    uint32_t crc;
    uint32_t has_gap;
};

/* What is known of a stream without reading it. */
struct store_stream {
    int64_t instance;
    uint64_t has_clock;
    uint64_t part_count;
    struct time_range range;
    uint64_t lost_events, lost_packets, uncounted_losses;
};

/* Several small stores may share one. */
struct store_file {
    int fd;
    unsigned user_count;
    char *cache_path; /* if an earlier run has written it, so that it is to be checked */
};

/* Takes the descriptor, also if it returns NULL for want of memory. */
struct store_file *store_file_new(int fd);
/* Accepts NULL. */
void store_file_release(struct store_file *file);

/*
 * Appends the events of a finished import, and fills `contents`. With a stamp, it also appends
 * those and a footer.
 */
bool store_write(struct import *import, int fd, const uint8_t *stamp, struct buffer *contents);

/* False if the file is not whole, or has another stamp. */
bool store_read_contents(int fd, const uint8_t *stamp, struct buffer *contents);

/* Makes the trace, and gives the import's notices again. False without memory. */
bool store_open_trace(struct store_file *file, const struct buffer *contents, const char *format,
                      const struct location *location, uint64_t size_bytes, trace_list *traces,
                      struct notices *notices);

#endif
