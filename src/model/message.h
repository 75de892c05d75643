/* Values as text, and format strings filled in with them. */
#ifndef SPUR_MODEL_MESSAGE_H
#define SPUR_MODEL_MESSAGE_H

#include "base/buffer.h"
#include "model/type.h"

/* Appends JSON with no white space. Members that share a name stay apart, and labels are left out.
 */
void value_put_json(struct buffer *out, const struct spur_value *value);

/* The same, but an enumeration is an object of its value and its labels. */
void value_put_labelled_json(struct buffer *out, const struct spur_value *value);

/* As value_put_json, but what JSON would put in quotes stands bare, with no escapes. */
void value_put_text(struct buffer *out, const struct spur_value *value);

/*
 * Appends what printf would print. A value that does not suit its conversion shows as by
 * value_put_text, and a conversion that has no value stays as written. Widths and precisions are
 * held to a few thousand, and the whole stops growing at LIMIT_EVENT_BYTES.
 */
void message_fill(struct buffer *out, const char *format, size_t size,
                  const struct spur_value *values, size_t count);

/* How many values the format's conversions call for. */
size_t message_count_values(const char *format, size_t size);

#endif
