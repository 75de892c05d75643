/* What the parts of the CTF 2 parser share. */
#ifndef SPUR_FORMATS_CTF_METADATA_CTF2_H
#define SPUR_FORMATS_CTF_METADATA_CTF2_H

#include "formats/ctf/metadata/compile.h"
#include "formats/ctf/metadata/properties.h"

/* Parses a field class, or looks up the name of an alias. */
const struct draft *ctf2_parse_field_class(struct builder *builder, struct json_value *value);

bool ctf2_keep_attributes(struct builder *builder, struct json_value *object, const char **out);

/* Checks the attributes and extensions that most objects may have, and that nothing else is left.
 */
bool ctf2_finish_object(struct builder *builder, struct json_value *object);

/* The dialect's part in compiling: checks that each role may stand where it does. */
bool ctf2_check_roles(struct compiler *compiler, const struct draft *draft, struct ctf_type *type);

#endif
