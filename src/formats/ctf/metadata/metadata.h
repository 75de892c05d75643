/* From the bytes of a metadata file, in any dialect, to a schema. */
#ifndef SPUR_FORMATS_CTF_METADATA_METADATA_H
#define SPUR_FORMATS_CTF_METADATA_METADATA_H

#include "formats/ctf/schema.h"
#include "model/notice.h"

/* The path only names the place in messages. The schema keeps no pointer into data. */
struct ctf_schema *ctf_metadata_parse(const char *path, const void *data, size_t size,
                                      struct notices *warnings, struct spur_error *error);

/* The same, and a failure gives its offset in the text, or 0. */
struct ctf_schema *ctf_metadata_try(const char *path, const void *data, size_t size,
                                    struct notices *warnings, struct spur_error *error,
                                    uint32_t *fault_at);

/*
 * Appends the text to out, taken out of its packets and as UTF-8, without parsing it. After a
 * fault in the packets, out has the text that came before. The text of firmware is made up anew.
 */
bool ctf_metadata_unwrap(const char *path, const void *data, size_t size, struct buffer *out,
                         struct notices *warnings, struct spur_error *error);

/* Accepts NULL. */
void ctf_schema_free(struct ctf_schema *schema);

#endif
