/*
 * Types as they are declared. A finished draft never changes, so an alias is just a pointer, and
 * drafts take memory in proportion to the text however far they expand. Compiling copies a draft
 * once for each place where it stands.
 */
#ifndef SPUR_FORMATS_CTF_METADATA_DRAFT_H
#define SPUR_FORMATS_CTF_METADATA_DRAFT_H

#include "formats/ctf/metadata/builder.h"

enum location_start {
    START_AT_SCOPE,     /* the root of `scope` */
    START_AT_STRUCTURE, /* the nearest structure, or `levels_up` above it */
    START_BY_SEARCH,    /* the nearest structure that has the first name */
};

/* Where a length or selector is. */
struct location {
    uint8_t start; /* an enum location_start */
    uint8_t scope; /* an enum ctf_scope_id */
    uint32_t levels_up;
    uint32_t at;
    uint32_t name_count;
    const struct symbol **names;
    /* If not NULL, a search goes straight to the structure with these members. */
    const struct member_list *anchor;
};

/* A structure's member, an element, an option, or an integer's label. */
struct draft_member {
    struct symbol *name; /* as declared, or NULL */
    const char *shown_name;
    const struct draft *type; /* NULL for a label */
    struct range *ranges;     /* in the schema's arena */
    uint32_t range_count;
    uint32_t at;
    const char *attributes;
};

/* Copies of a draft share its list, whose address therefore identifies a declaration. */
struct member_list {
    struct draft_member *items;
    uint32_t count;
};

#define NO_MEMBER UINT32_MAX

struct draft {
    struct ctf_type type; /* without members or slots */
    struct member_list *members;
    const struct location *source; /* or NULL */
    uint32_t at;
    uint32_t depth;
    uint32_t expanded_count; /* stops growing just past the limit */
    /* Which signs of selector the ranges of the options rule out. */
    bool needs_signed;
    bool needs_unsigned;

    /* What TSDL may declare after the type, and so is looked up only when compiling. */
    bool native_order;
    const struct symbol *clock_name;
    const struct symbol *length_entry; /* in the environment */

    const struct draft *inline_length; /* CTF 1.6 */
    /* CTF 1.6: what a structure around it is aligned to, where that is more than its own. */
    uint32_t outer_align_bits;
    bool is_wrapper; /* the structure put around a scope that is none; paths pass through it */

    bool is_character; /* TSDL: an integer with an encoding */
};

struct draft *draft_new(struct builder *builder, uint32_t at, enum ctf_layout layout,
                        enum spur_kind kind);
struct draft *draft_copy(struct builder *builder, const struct draft *draft);

/* Returns the member's position, or NO_MEMBER. The list may be NULL. */
uint32_t members_find(const struct builder *builder, const struct member_list *list,
                      const struct symbol *name);

/* Refuses a repeated name. Raises the alignment of a structure or array to that of the member. */
bool draft_add_member(struct builder *builder, struct draft *draft, struct draft_member member);

/* Returns the integer's label of that name, new or not. It moves when the next one is added. */
struct draft_member *draft_label(struct builder *builder, struct draft *draft, struct symbol *name);
bool member_add_range(struct builder *builder, struct draft_member *member, struct range range);
/* Puts the labels, if there are any, into the shown type. */
bool draft_finish_labels(struct builder *builder, struct draft *draft);

bool check_depth(struct builder *builder, uint32_t at, uint32_t depth);
bool check_alignment(struct builder *builder, uint32_t at, uint64_t align_bits);
bool check_float_size(struct builder *builder, uint32_t at, uint64_t size_bits);
bool check_scalar_size(struct builder *builder, uint32_t at, uint64_t size_bits);

/* Bit arrays and bit maps have no numeric meaning, so they do not count. */
static inline bool type_is_integer(const struct ctf_type *type)
{
    return (type->shown.kind == SPUR_KIND_UNSIGNED || type->shown.kind == SPUR_KIND_SIGNED) &&
           type->shown.flavor == FLAVOR_PLAIN;
}

/* Makes one blob of an array of 16 bytes. */
static inline void type_make_uuid(struct ctf_type *type)
{
    type->layout = CTF_BYTES;
    type->shown.kind = SPUR_KIND_BLOB;
    type->member_count = 0;
}

#endif
