/*
 * Appends JSON to a buffer. The buffer's last byte tells whether a comma is due, so there is no
 * other state, and an empty buffer takes none. `key` is NULL for a value that is not a member, or
 * whose key is written already. Running out of memory shows in the buffer.
 */
#ifndef SPUR_BASE_JSON_WRITER_H
#define SPUR_BASE_JSON_WRITER_H

#include "base/buffer.h"

/* Writes what comes before a value, for the caller to append one. */
void json_start_value(struct buffer *out, const char *key);

/* Starts the next value or member on a line of its own. */
void json_break_line(struct buffer *out, int indent);

/* Closes an outermost object, and ends its line. */
void json_close_line(struct buffer *out);

void json_open_object(struct buffer *out, const char *key);
void json_close_object(struct buffer *out);
void json_open_array(struct buffer *out, const char *key);
void json_close_array(struct buffer *out);

void json_add_null(struct buffer *out, const char *key);
void json_add_bool(struct buffer *out, const char *key, bool value);
void json_add_integer(struct buffer *out, const char *key, int128_t value);

/* One that is not finite becomes "NaN", "Infinity" or "-Infinity". */
void json_add_float(struct buffer *out, const char *key, double value);

/* NULL becomes null, and what is not valid UTF-8 becomes U+FFFD. */
void json_add_string(struct buffer *out, const char *key, const char *text);

/* The same for text that may hold NULs, and need not end with one. */
void json_add_text(struct buffer *out, const char *key, const char *text, size_t size);

/* Takes a value that is JSON already. */
void json_add_raw(struct buffer *out, const char *key, const char *json);

/* Takes values or members that were written to another buffer, which may be empty. */
void json_add_all(struct buffer *out, const struct buffer *items);

#endif
