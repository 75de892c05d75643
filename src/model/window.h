/* The part of a file that is being read. Text in UTF-16 or UTF-32 shows as UTF-8. */
#ifndef SPUR_MODEL_WINDOW_H
#define SPUR_MODEL_WINDOW_H

#include "base/buffer.h"
#include "base/encoding.h"
#include "base/error.h"

struct window {
    const char *path;
    int fd;
    struct buffer bytes; /* followed by READ_SLACK_BYTES of zeros */
    size_t at;           /* what lies before it is used up */
    bool is_last;
    bool is_text;
    bool is_unicode; /* it had a byte order mark, whatever it may say of itself */
    bool lacks_mark; /* as in a text_start; it cannot advance then */
    bool is_utf8;    /* all that it shows is valid */
    enum text_encoding encoding;
    uint64_t first_offset; /* of `bytes`, in all that it has shown */
    uint64_t kept_offset;  /* likewise; what follows is not dropped, unless it grows very long */
    uint64_t next_offset;  /* in the file */
    uint64_t end_offset;   /* may be set to the size that the file had */
    struct buffer wide;
};

/* It starts empty. Close it even if this fails. */
bool window_open(struct window *window, const char *path, bool is_text, struct spur_error *error);

/*
 * Drops what is used up, and reads at least `size` bytes more and as much as is left, so that a
 * long token is not scanned too often. The message of an error lacks its place.
 */
bool window_advance(struct window *window, size_t size, struct spur_error *error);

/* How many bytes of 0x00, or of 0xFF, lie just before end_offset. 0 if too few to be fill. */
uint64_t window_measure_fill(const struct window *window);

/* Of `at`, counted as first_offset is. */
static inline uint64_t window_offset(const struct window *window)
{
    return window->first_offset + window->at;
}

/* Accepts one that is zeroed. */
void window_close(struct window *window);

#endif
