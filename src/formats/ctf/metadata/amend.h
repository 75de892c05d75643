/* What is settled in a compiled schema: the same for all dialects, or known only from packets. */
#ifndef SPUR_FORMATS_CTF_METADATA_AMEND_H
#define SPUR_FORMATS_CTF_METADATA_AMEND_H

#include "formats/ctf/schema.h"

/* Gives cpu_id and the fields of a seal their roles. In the two older dialects it hides the seal.
 */
void schema_find_named_fields(struct ctf_schema *schema);

/* False if the class showed none. */
bool schema_hide_seal_fields(struct ctf_stream_class *class);

/* Sets the byte order of the types of CTF 1.6 that have the native one. */
void schema_set_native_order(struct ctf_schema *schema, bool big_endian);

#endif
