/* The four dialects, as far as writing goes: each turns a schema into its metadata text. */
#ifndef SPUR_FORMATS_CTF_WRITER_DIALECT_H
#define SPUR_FORMATS_CTF_WRITER_DIALECT_H

#include "base/buffer.h"
#include "formats/ctf/schema.h"
#include "model/writer.h"

/* In a schema made for writing: the static length of a 1.6 sequence, which carries its own. */
#define LENGTH_INLINE UINT64_MAX

enum ctf_dialect dialect_named(const char *format);

/*
 * Appends the metadata. What the dialect cannot say is said wrongly or not at all, so a schema that
 * was not made for it must be checked by reading the text back. Members of SPUR_KIND_NULL, which
 * take no bits, are left out where there is no such type.
 */
void dialect_describe(enum ctf_dialect dialect, const struct ctf_schema *schema,
                      struct buffer *out);

/* For metadata that is described anew from a source, which may be NULL. */
void dialect_warn_of_attributes(const struct ctf_schema *source, bool is_fresh,
                                const struct write_request *request);

/* Only CTF 2 has events with no name. */
void dialect_warn_of_no_name(enum ctf_dialect dialect, const struct write_request *request);

static inline bool dialect_uses_tsdl(enum ctf_dialect dialect)
{
    return dialect == CTF_DIALECT_1_8 || dialect == CTF_DIALECT_1_6;
}

void describe_ctf1(const struct ctf_schema *schema, struct buffer *out);
void describe_ctf16(const struct ctf_schema *schema, struct buffer *out);
void describe_ctf2(const struct ctf_schema *schema, struct buffer *out);
void describe_proposal(const struct ctf_schema *schema, struct buffer *out);

/* Whether TSDL can use the text as it is, for a name: it is made of the right characters and no
 * keyword. */
bool is_plain_identifier(const char *text);
bool is_uuid_text(const char *text);

/* The name by which TSDL knows a field's role, or NULL. */
const char *role_name(const struct ctf_type *type, enum ctf_scope_id scope,
                      enum ctf_dialect dialect);

/* Appends a name that tells the clock from the schema's others, and is a plain identifier. */
void put_clock_key(struct buffer *out, const struct ctf_schema *schema, const struct clock *clock);

void put_uuid(struct buffer *out, const uint8_t *uuid);
void put_range_end(struct buffer *out, uint64_t value, bool is_signed);

void json_add_environment(struct buffer *out, const char *key,
                          const struct environment *environment);
/* Adds nothing for NULL. With no key they go into the object that is open. */
void json_add_attributes(struct buffer *out, const char *key, const char *attributes);
void json_add_range_end(struct buffer *out, const char *key, uint64_t value, bool is_signed);
void json_add_clock_key(struct buffer *out, const char *key, const struct ctf_schema *schema,
                        const struct clock *clock);

#endif
