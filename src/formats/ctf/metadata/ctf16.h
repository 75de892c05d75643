/*
 * What the parts of the CTF 1.6 parser share. Tokens, values and scalar types are those of TSDL;
 * its keywords are not reserved here, and declarations and blocks have another grammar.
 */
#ifndef SPUR_FORMATS_CTF_METADATA_CTF16_H
#define SPUR_FORMATS_CTF_METADATA_CTF16_H

#include "formats/ctf/metadata/tsdl.h"

/* Looked up at the end, since the metadata may define its headers after the stream. */
struct header_names {
    struct value compact;
    struct value extended;
};

struct ctf16 {
    struct tsdl tsdl;
    uint64_t word_bits;
    VECTOR(struct header_names) headers; /* as the builder's streams */
};

static inline bool token_is(const struct token *token, const char *word)
{
    return token->kind == TOKEN_WORD && strcmp(token->word->text, word) == 0;
}

/* Declarations: ctf16_types.c */

/*
 * Parses "{ name = value; name { ... }; }". Fills values[i] for names[i], in which a dot follows
 * the name of an inner block, and warns of other attributes.
 */
bool ctf16_parse_block(struct ctf16 *parser, const char *const *names, size_t count,
                       struct value *values);

/* Parses a declaration outside any block, up to and including its semicolon. */
bool ctf16_parse_declaration(struct ctf16 *parser);

/* An array or sequence. The length is a number, a type, or the name NR_FIELDS. */
const struct draft *ctf16_make_array(struct ctf16 *parser, const struct draft *element,
                                     const struct value *length);

bool ctf16_add_member(struct builder *builder, struct draft *structure, struct draft_member member);

/* What needs no declaration: ctf16_predefined.c */

/* Returns the type of that name, declared or predefined. NULL, with no report, if there is none. */
const struct draft *ctf16_find_type(struct ctf16 *parser, uint32_t at, const struct symbol *name);

const struct draft *ctf16_packet_header(struct ctf16 *parser);

/* Joins a compact header and the extended one that follows its highest ID, which may be NULL. */
const struct draft *ctf16_event_header(struct ctf16 *parser, const struct draft *compact,
                                       const struct draft *extended);

#endif
