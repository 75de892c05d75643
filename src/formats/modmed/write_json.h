/* Items as JSON, for the two encodings that use it. */
#ifndef SPUR_FORMATS_MODMED_WRITE_JSON_H
#define SPUR_FORMATS_MODMED_WRITE_JSON_H

#include "formats/modmed/writer.h"

void json_put_elapsed(struct modmed_writer *writer);
void json_put_value(struct modmed_writer *writer, struct buffer *out,
                    const struct spur_value *value);
void json_put_item(struct modmed_writer *writer, struct buffer *out, const struct item *item);

#endif
