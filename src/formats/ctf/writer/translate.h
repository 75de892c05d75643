/* Says a schema in another dialect, where that leaves the meaning of every byte as it is. */
#ifndef SPUR_FORMATS_CTF_WRITER_TRANSLATE_H
#define SPUR_FORMATS_CTF_WRITER_TRANSLATE_H

#include "formats/ctf/writer/dialect.h"

/* Appends the metadata. False if the dialect cannot describe the same packets, or if out->failed.
 */
bool schema_translate(const struct ctf_schema *schema, enum ctf_dialect dialect,
                      struct buffer *out);

#endif
