/* What the parts of the TSDL parser share. It descends recursively, and makes drafts as it goes. */
#ifndef SPUR_FORMATS_CTF_METADATA_TSDL_H
#define SPUR_FORMATS_CTF_METADATA_TSDL_H

#include "formats/ctf/metadata/draft.h"
#include "formats/ctf/metadata/tsdl_lexer.h"

/* What a name stood for before an inner scope declared it again. */
struct hidden_alias {
    struct symbol *name;
    const struct draft *alias;
    uint16_t level;
};

/* One pair of brackets in a declarator. */
struct dimension {
    uint64_t length;
    const struct location *source;
    const struct symbol *length_entry;
    uint32_t at;
};

/* A structure whose closing brace is still to come. */
struct open_structure {
    const struct draft *draft;
    const struct open_structure *outer;
    bool in_alias; /* a typedef or typealias among its members is being parsed */
};

struct tsdl {
    struct builder *builder;
    struct lexer lexer;
    uint32_t depth;
    uint16_t level; /* of lexical scopes */
    struct open_structure *structure;
    VECTOR(struct hidden_alias) hidden_aliases;

    /* Working space, which no nested declaration can disturb. */
    VECTOR(const struct symbol *) path; /* the parts of the last VALUE_NAME */
    VECTOR(struct dimension) dimensions;
    struct buffer spelling;

    bool has_trace;
    bool has_callsites;
    bool big_endian;
};

void tsdl_free(struct tsdl *parser);

/* Expressions and attributes: tsdl_values.c */

enum value_kind {
    VALUE_ABSENT,
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_NAME, /* one word, or several with dots between them */
    VALUE_SUBSCRIPT,
    VALUE_TYPE,
};

struct value {
    enum value_kind kind;
    uint32_t at;
    const char *subject; /* what to call it in messages: an attribute's name */
    const char *text;    /* of a string or name, in the schema's arena */
    const struct draft *type;
    int128_t number;
};

/* Returns the symbol for the two names with the separator between them. first may be NULL. */
struct symbol *tsdl_join(struct tsdl *parser, const struct symbol *first, const char *separator,
                         const char *second);

bool tsdl_parse_value(struct tsdl *parser, const char *subject, struct value *value);

/* Parses "{ name = value; name := type; }", with declarations, and hands over each attribute. */
typedef bool attribute_handler(struct tsdl *parser, uint32_t at, const struct value *value,
                               void *context);
bool tsdl_parse_body(struct tsdl *parser, attribute_handler *handle, void *context);

/* The same, for known names. Fills values[i] for names[i], and warns of other attributes. */
bool tsdl_parse_attributes(struct tsdl *parser, const char *const *names, size_t count,
                           struct value *values);

struct known_attributes {
    struct value *values;
    size_t count;
};

/* The handler behind that. Its context is a struct known_attributes. */
attribute_handler tsdl_store_attribute;

/* A word that an attribute may have. Lists of them end with a NULL word. */
struct choice {
    const char *word;
    int meaning;
};

enum byte_order {
    ORDER_NATIVE,
    ORDER_LITTLE,
    ORDER_BIG,
};

/* Each of these checks a value's kind, and leaves *out as it is if the value is absent. */
bool value_unsigned(struct tsdl *parser, const struct value *value, uint64_t *out);
bool value_signed(struct tsdl *parser, const struct value *value, int64_t *out);
bool value_text(struct tsdl *parser, const struct value *value, const char **out);
bool value_boolean(struct tsdl *parser, const struct value *value, bool *out);
bool value_alignment(struct tsdl *parser, const struct value *value, uint32_t *out);
bool value_byte_order(struct tsdl *parser, const struct value *value, int *out);
bool value_uuid(struct tsdl *parser, const struct value *value, uint8_t uuid[CTF_UUID_BYTES],
                struct identity *identity);
bool value_choice(struct tsdl *parser, const struct value *value, const struct choice *choices,
                  const char *expected, int *out);

/* Refuses an absent value. The owner, such as "the clock", starts at `at`. */
bool value_required(struct tsdl *parser, const struct value *value, uint32_t at, const char *owner);

/* Scalar types: tsdl_scalars.c. The keyword, which is at `at`, has been stepped over. */

const struct draft *tsdl_parse_integer(struct tsdl *parser, uint32_t at);
const struct draft *tsdl_parse_float(struct tsdl *parser, uint32_t at);
const struct draft *tsdl_parse_string(struct tsdl *parser, uint32_t at);
/* Refuses a field whose type is a floating-point number of a shape that cannot be read. */
bool tsdl_check_float(struct builder *builder, const struct draft *draft);
/* Parses "{ labels }". */
const struct draft *tsdl_parse_labels(struct tsdl *parser, uint32_t at,
                                      const struct draft *container);

/* Lengths and tags: tsdl_paths.c */

/* These parse what stands between the brackets. */
bool tsdl_parse_dimension(struct tsdl *parser, struct dimension *dimension);
const struct location *tsdl_parse_tag(struct tsdl *parser);

const struct draft *tsdl_make_array(struct tsdl *parser, const struct draft *element,
                                    const struct dimension *dimension);

/* Declarations: tsdl_types.c */

/* Returns what tsdl_leave_scope() needs. */
size_t tsdl_enter_scope(struct tsdl *parser);
void tsdl_leave_scope(struct tsdl *parser, size_t mark);

/* Parses a type that is given no name, as after ":=". */
const struct draft *tsdl_parse_type(struct tsdl *parser);

/* Returns a GNU C bitfield of `width` bits. A width of 0, which only ends the unit, has no name. */
struct draft *tsdl_make_bitfield(struct tsdl *parser, const struct draft *unit_type, uint32_t at,
                                 const struct value *width, bool has_name);

/* Parses up to and including the semicolon. Fields become members of the owner, if there is one. */
bool tsdl_parse_declaration(struct tsdl *parser, struct draft *owner);

/* Source locations: tsdl_callsites.c */

bool tsdl_parse_callsite(struct tsdl *parser, uint32_t at);
/* Waits for the end of the text, since a block may come before or after its event. */
bool tsdl_apply_callsites(struct tsdl *parser);

/* Special names, and what else can be settled only at the end: tsdl_roles.c */

bool tsdl_compile(struct tsdl *parser);

/* Gives the events that name no stream class the only one, which may be implied. */
bool tsdl_assign_streams(struct builder *builder);
/* After compiling, checks that the data says which class each packet and each event has. */
bool tsdl_check_ids(struct builder *builder);

#endif
