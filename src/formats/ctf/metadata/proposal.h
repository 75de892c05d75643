/* What the parts of the parser of CTF2-PROP-1.0, the proposal of 2016, share. */
#ifndef SPUR_FORMATS_CTF_METADATA_PROPOSAL_H
#define SPUR_FORMATS_CTF_METADATA_PROPOSAL_H

#include "formats/ctf/metadata/compile.h"
#include "formats/ctf/metadata/properties.h"

/* The tags of one fragment. */
struct tag_set {
    struct tag_node *roots[CTF_SCOPE_COUNT];
    struct tag *first;
    struct clock *clock; /* the first declared of those that it updates, or NULL */
    size_t clock_rank;
};

struct proposal {
    struct builder *builder;
    struct table stream_ids;
    struct table clock_ranks; /* from a clock's address to its position, plus 1 */
    struct table tag_nodes;
    VECTOR(struct tag_set *) tag_sets;
    const struct tag_set *trace_tags; /* NULL until the trace class is read */
    bool has_default_order;
    bool big_endian;
};

/* Values and field types: proposal_fields.c */

/* These take a number or a constant-integer object, and leave *out alone for a NULL value. */
bool proposal_integer(struct builder *builder, struct json_value *value, int128_t *out);
bool proposal_unsigned(struct builder *builder, struct json_value *value, uint64_t *out);
bool proposal_boolean(struct builder *builder, const struct json_value *value, bool *out);

/* Returns a user attribute of the standard namespace, or NULL. */
struct json_value *proposal_attribute(struct json_value *object, const char *key);

bool proposal_keep_attributes(struct builder *builder, struct json_value *object, const char **out);

/* Checks the user attributes, and warns of the properties that were never asked for. */
bool proposal_finish_object(struct builder *builder, struct json_value *object);

const struct location *proposal_parse_path(struct builder *builder, struct json_value *value);
const struct draft *proposal_parse_type(struct builder *builder, struct json_value *value);

/* Tags: proposal_tags.c */

/* Reads the tags of a fragment whose own scopes start with that one. */
struct tag_set *proposal_parse_tags(struct proposal *parser, struct json_value *fragment,
                                    enum ctf_scope_id first_scope);

/* Gives the field being compiled the roles of the tags that lead to it. */
bool proposal_apply_tags(struct compiler *compiler, const struct draft *draft,
                         struct ctf_type *type);

/* After compiling, refuses a tag that led to no field. */
bool proposal_check_tags(const struct proposal *parser);

#endif
