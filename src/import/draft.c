#include "import/draft.h"

#include "model/formless.h"

void draft_free(struct draft *draft)
{
    buffer_free(&draft->context.values);
    buffer_free(&draft->context.names);
    buffer_free(&draft->fields.values);
    buffer_free(&draft->fields.names);
    arena_free(&draft->arena);
}

/* Values */

static void pack_tag(struct buffer *out, enum value_tag tag)
{
    buffer_append(out, &(char){(char)tag}, 1);
}

void pack_float(struct buffer *out, double number)
{
    pack_tag(out, TAG_FLOAT);
    buffer_append(out, &number, sizeof number);
}

void pack_null(struct buffer *out)
{
    pack_tag(out, TAG_NULL);
}

/* An integer is signed if it can be, so that a field's type does not go by its values' signs. */
void pack_spelled(struct buffer *out, const struct spur_value *number)
{
    if (number->kind == SPUR_KIND_FLOAT) {
        pack_float(out, number->as.f64);
    } else if (number->kind == SPUR_KIND_WIDE_INTEGER) {
        pack_tag(out, TAG_WIDE);
        buffer_put_varint(out, number->count);
        buffer_append(out, number->as.bytes, number->count);
    } else {
        pack_number(out,
                    number->kind == SPUR_KIND_SIGNED || number->as.i64 >= 0 ? TAG_I64 : TAG_U64,
                    number->as.u64);
    }
}

size_t pack_open(struct buffer *out, enum value_tag tag)
{
    buffer_append(out, (char[1 + sizeof(uint32_t)]){(char)tag}, 1 + sizeof(uint32_t));
    return out->size;
}

void pack_close(struct buffer *out, size_t opened, uint32_t count)
{
    if (!out->failed)
        memcpy(out->data + opened - sizeof count, &count, sizeof count);
}

static NOINLINE char *put_odd_name(char *out, struct literal name)
{
    for (size_t i = 0; i < name.size; i++)
        out = name.text[i] ? mempcpy(out, name.text + i, 1) : PUT(out, "\xEF\xBF\xBD");
    return out;
}

/* Names are short, and a call costs more than this loop. */
static ALWAYS_INLINE char *put_name(char *out, struct literal name)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t zeros = 0;
    if (name.size >= 8) {
        for (size_t at = 0, last = name.size - 8;; at = MIN(at + 8, last)) {
            uint64_t word = load_le64(name.text + at);
            store_le64(out + at, word);
            zeros |= (word - ones) & ~word & ones * 0x80;
            if (at == last)
                break;
        }
    } else {
        for (size_t at = 0; at < name.size; at++)
            zeros |= !(out[at] = name.text[at]);
    }
    out = UNLIKELY(zeros) ? put_odd_name(out, name) : out + name.size;
    *out = '\0';
    return out + 1;
}

void pack_name(struct buffer *out, struct literal name)
{
    char *at = pack_room(out, 3 * name.size + 1);
    if (at)
        output_finish(out, put_name(at, name));
}

/* Members */

void draft_name_value(struct draft_scope *scope, struct literal name)
{
    char *at = pack_room(&scope->names, 3 * name.size + 2);
    if (!at || scope->values.failed)
        return;
    *at = (char)(scope->values.data[scope->named_bytes] | scope->scope_bit);
    output_finish(&scope->names, put_name(at + 1, name));
    scope->named_bytes = scope->values.size;
}

static struct spur_value scalar_at(const char *at)
{
    struct spur_value value = plain_value(SPUR_KIND_NULL);
    if (*at < TAG_NULL)
        packed_decode_scalar(at, &value);
    return value;
}

struct spur_value draft_peek(const struct draft_scope *scope)
{
    return scope->values.failed ? plain_value(SPUR_KIND_NULL)
                                : scalar_at(scope->values.data + scope->named_bytes);
}

bool draft_find(const struct draft_scope *scope, const char *name, struct spur_value *value)
{
    const char *values = scope->values.data;
    for (size_t at = 0; at < scope->names.size && !scope->values.failed && !scope->names.failed;
         at += strlen(scope->names.data + at + 1) + 2, values = packed_skip(values))
        if (strcmp(scope->names.data + at + 1, name) == 0) {
            *value = scalar_at(values);
            return true;
        }
    return false;
}

void draft_move(struct draft_scope *from, struct draft_scope *to)
{
    size_t size = from->values.size - from->named_bytes;
    char *out = from->values.failed ? NULL : pack_room(&to->values, size);
    if (out)
        output_finish(&to->values, mempcpy(out, from->values.data + from->named_bytes, size));
    to->values.failed |= !out;
    draft_drop(from);
}

struct literal draft_keep(struct draft *draft, const char *text, size_t size)
{
    const char *copy = arena_string(&draft->arena, text, size);
    draft->fields.names.failed |= !copy;
    return copy ? (struct literal){copy, size} : TEXT("");
}

static bool has_member(const char *members, const char *end, const char *member)
{
    for (const char *at = members; at < end; at += strlen(at + 1) + 2)
        if (!((*at ^ *member) & IS_FIELD) && strcmp(at + 1, member + 1) == 0)
            return true;
    return false;
}

static void take_members(struct draft *draft, const struct class_key *key, const char *values,
                         const struct class_key *but, size_t known_context_bytes)
{
    /* To look for each of very many among very many would take too long. */
    enum {
        MOST_COMPARED_BYTES = 4 << 10
    };
    const char *but_end =
        but ? but->members + MIN(but->end - but->members, MOST_COMPARED_BYTES) : NULL;
    for (const char *at = key->members, *next; at < key->end;
         at += strlen(at + 1) + 2, values = next) {
        struct draft_scope *scope = *at & IS_FIELD ? &draft->fields : &draft->context;
        const char *known = draft->context.names.data;
        next = packed_skip(values);
        if (*at & IS_FIELD
                ? but && has_member(but->members, but_end, at)
                : known_context_bytes &&
                      has_member(known,
                                 known + MIN(known_context_bytes, (size_t)MOST_COMPARED_BYTES), at))
            continue;
        buffer_append(&scope->values, values, (size_t)(next - values));
        draft_name_value(scope, text_of(at + 1));
    }
    if (key->flags & HAS_MESSAGE) {
        struct spur_value message = scalar_at(values);
        draft->message = (struct literal){message.as.text, message.count};
        draft->flags |= HAS_MESSAGE;
    }
}

void draft_take_members(struct draft *draft, const struct class_key *key, const char *values)
{
    take_members(draft, key, values, NULL, draft->context.names.size);
}

void draft_load(struct draft *draft, const struct packed_head *head, const struct class_key *key,
                const struct class_key *but)
{
    draft_clear(draft);
    draft->time_ns = head->time_ns;
    draft->thread = head->thread;
    draft->flags = key->flags & ~(unsigned)(HAS_PROCESS | HAS_THREAD);
    draft->level = key->level;
    draft->line = key->line;
    draft->name = text_of(key->name);
    draft->file = text_of(key->file ? key->file : "");
    draft->function = text_of(key->function ? key->function : "");
    take_members(draft, key, packed_values(head), but, 0);
}

void draft_put_key(const struct draft *draft, unsigned flags, struct buffer *key)
{
    key->size = 0;
    char *out =
        pack_room(key, 16 + 3 * (draft->name.size + draft->file.size + draft->function.size) +
                           draft->context.names.size + draft->fields.names.size);
    if (!out)
        return;
    *out++ = (char)flags;
    *out++ = (char)(draft->level + 1);
    if (flags & HAS_SOURCE)
        out = put_name(put_name(mempcpy(out, &draft->line, sizeof draft->line), draft->file),
                       draft->function);
    out = put_name(out, draft->name);
    output_finish(key, put_buffer(put_buffer(out, &draft->context.names), &draft->fields.names));
}
