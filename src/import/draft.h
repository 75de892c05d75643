/* One event, while an importer finds its parts in any order. */
#ifndef SPUR_IMPORT_DRAFT_H
#define SPUR_IMPORT_DRAFT_H

#include "import/packed.h"
#include "model/event.h"

#define TEXT(constant) ((struct literal){constant, sizeof(constant) - 1})
#define TEXT_IS(literal, constant)             \
    ((literal).size == sizeof(constant) - 1 && \
     memcmp((literal).text, constant, sizeof(constant) - 1) == 0)

static inline struct literal text_of(const char *text)
{
    return (struct literal){text, strlen(text)};
}

/* The context or the fields. Add a member's value to `values`, and then name it. */
struct draft_scope {
    struct buffer values;
    struct buffer names;
    size_t named_bytes; /* of the values */
    uint8_t scope_bit;
};

/* Zero it first. Its texts must last until the import has taken it. */
struct draft {
    int64_t time_ns;
    uint64_t duration_ns;
    uint32_t stream;
    uint32_t thread; /* or 0 */
    unsigned flags;  /* of enum class_flag, but for those of the thread */
    int level;
    uint32_t line;
    struct literal name, message, file, function;
    struct draft_scope context, fields;
    struct arena arena; /* for texts; it is emptied with the draft */
};

static ALWAYS_INLINE void draft_clear(struct draft *draft)
{
    draft->time_ns = 0;
    draft->duration_ns = draft->stream = draft->thread = draft->flags = draft->line = 0;
    draft->name.size = draft->message.size = draft->file.size = draft->function.size = 0;
    draft->level = NO_LEVEL;
    draft->context.values.size = draft->context.names.size = draft->context.named_bytes = 0;
    draft->fields.values.size = draft->fields.names.size = draft->fields.named_bytes = 0;
    draft->fields.scope_bit = IS_FIELD;
    if (UNLIKELY(draft->arena.blocks))
        arena_reset(&draft->arena);
}

void draft_free(struct draft *draft);

/* Values. Without memory they leave the buffer failed, which the import notices. */

static ALWAYS_INLINE char *pack_room(struct buffer *out, size_t size)
{
    return LIKELY(out->capacity - out->size >= size) || buffer_reserve(out, size)
               ? out->data + out->size
               : NULL;
}

static ALWAYS_INLINE char *put_buffer(char *out, const struct buffer *buffer)
{
    return buffer->size ? mempcpy(out, buffer->data, buffer->size) : out;
}

/* Of an integer's tag or TAG_BOOL. A signed number is cast. */
static ALWAYS_INLINE void pack_number(struct buffer *out, enum value_tag tag, uint64_t number)
{
    char *at = pack_room(out, 1 + VARINT_ROOM);
    bool is_signed = tag_is_signed(tag);
    if (at) {
        *at = (char)tag;
        output_finish(out, put_varint(at + 1, is_signed ? zigzag((int64_t)number) : number));
    }
}

static ALWAYS_INLINE void pack_text(struct buffer *out, struct literal text)
{
    char *at = pack_room(out, 1 + VARINT_ROOM + text.size);
    if (at) {
        *at = TAG_TEXT;
        at = put_varint(at + 1, text.size);
        output_finish(out, text.size ? mempcpy(at, text.text, text.size) : at);
    }
}

void pack_float(struct buffer *out, double number);
void pack_null(struct buffer *out);

/* Any number, as spells_number() gives it. */
void pack_spelled(struct buffer *out, const struct spur_value *number);

/* An array or a structure. Between the two come its values, in a structure each after its name. */
size_t pack_open(struct buffer *out, enum value_tag tag);
void pack_close(struct buffer *out, size_t opened, uint32_t count);

/* A zero byte in it becomes U+FFFD. */
void pack_name(struct buffer *out, struct literal name);

/* Members */

void draft_name_value(struct draft_scope *scope, struct literal name);

static ALWAYS_INLINE void draft_add_number(struct draft_scope *scope, struct literal name,
                                           enum value_tag tag, uint64_t number)
{
    pack_number(&scope->values, tag, number);
    draft_name_value(scope, name);
}

static ALWAYS_INLINE void draft_add_text(struct draft_scope *scope, struct literal name,
                                         struct literal text)
{
    pack_text(&scope->values, text);
    draft_name_value(scope, name);
}

/* Gives the value that has no name yet, or null if it is an array or a structure. */
struct spur_value draft_peek(const struct draft_scope *scope);

/* The same for the first member of that name. False if there is none. */
bool draft_find(const struct draft_scope *scope, const char *name, struct spur_value *value);

/* Forgets the value that has no name yet. */
static inline void draft_drop(struct draft_scope *scope)
{
    scope->values.size = scope->named_bytes;
}

/* Gives it to the other scope instead. */
void draft_move(struct draft_scope *from, struct draft_scope *to);

/* Returns a copy that lasts as long as the draft's other texts. */
struct literal draft_keep(struct draft *draft, const char *text, size_t size);

/* Adds all that a packed event has, but for members of a name that the draft has already. */
void draft_take_members(struct draft *draft, const struct class_key *key, const char *values);

/* Makes the draft a packed event again, but for the fields that `but` has. That may be NULL. */
void draft_load(struct draft *draft, const struct packed_head *head, const struct class_key *key,
                const struct class_key *but);

/* Replaces what the buffer holds. */
void draft_put_key(const struct draft *draft, unsigned flags, struct buffer *key);

static inline bool draft_has_failed(const struct draft *draft)
{
    return draft->context.values.failed | draft->context.names.failed |
           draft->fields.values.failed | draft->fields.names.failed;
}

#endif
