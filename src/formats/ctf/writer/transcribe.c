#include "formats/ctf/writer/transcribe.h"

#include "base/bits.h"
#include "formats/ctf/reader/stream.h"

enum tail {
    THEN_END,
    THEN_STRING,
    THEN_PADDED_TEXT, /* which loses its padding, and gets a terminator */
    THEN_ELEMENTS,
    THEN_COUNTED_ELEMENTS, /* CTF 1.6 repeats their count before them */
};

/* One step: a run of bytes, and what follows it. */
struct transcription {
    size_t run_bytes;
    enum tail tail;
    uint32_t length_bytes; /* the run ends with the tail's length; or 0, for a length of 1 */
    size_t element_bytes;
};

struct transcriber {
    VECTOR(struct transcription) steps;
    struct transcription open;
    enum ctf_scope_id scope;
    const struct ctf_type *latest; /* the number that ends the open run, or NULL */
};

static bool is_plain(const struct ctf_type *from, const struct layout *to)
{
    return from->align_bits <= 8 && !from->hidden && !from->inline_length && !to->chosen &&
           from->encoding == ENCODING_UTF8;
}

static bool is_same_number(const struct ctf_type *from, const struct layout *to)
{
    return is_plain(from, to) && from->layout == CTF_FIXED && from->shown.kind != SPUR_KIND_BOOL &&
           !from->fraction_bits && (to->store == STORE_WORD || to->store == STORE_SINGLE) &&
           from->shown.size_bits == 8 * to->size_bytes && !from->reversed_bits &&
           !from->unit_bits && (!from->big_endian || to->size_bytes == 1);
}

static bool end_step(struct transcriber *t, enum tail tail, size_t element_bytes)
{
    struct transcription step = t->open;
    step.tail = tail;
    step.element_bytes = element_bytes;
    t->open = (struct transcription){0};
    t->latest = NULL;
    return VECTOR_PUSH(&t->steps, step);
}

static bool take_length(struct transcriber *t, const struct ctf_type *from)
{
    if (!t->latest || t->latest->shown.kind != SPUR_KIND_UNSIGNED ||
        from->source_scope != t->scope || t->latest->save_slot != from->source_slot)
        return false;
    t->open.length_bytes = t->latest->shown.size_bits / 8;
    return true;
}

static bool add_elements(struct transcriber *t, const struct ctf_type *from,
                         const struct layout *to, size_t element_bytes)
{
    if (from->source_slot == CTF_NO_SLOT) {
        t->open.run_bytes += from->length * element_bytes;
        t->latest = NULL;
        return to->type.source_slot == CTF_NO_SLOT;
    }
    bool is_counted = to->type.length == LENGTH_INLINE;
    return (is_counted || to->type.source_slot == from->source_slot) && take_length(t, from) &&
           end_step(t, is_counted ? THEN_COUNTED_ELEMENTS : THEN_ELEMENTS, element_bytes);
}

static bool add_field(struct transcriber *t, const struct ctf_type *from, const struct layout *to)
{
    if (is_same_number(from, to)) {
        t->open.run_bytes += to->size_bytes;
        t->latest = from;
        return true;
    }
    if (!is_plain(from, to))
        return false;
    if (from->layout == CTF_TERMINATED)
        return to->store == STORE_STRING && end_step(t, THEN_STRING, 0);
    if (from->layout == CTF_BYTES && to->store == STORE_STRING)
        return from->source_slot == CTF_NO_SLOT
                   ? end_step(t, THEN_PADDED_TEXT, from->length)
                   : take_length(t, from) && end_step(t, THEN_PADDED_TEXT, 1);
    if (from->layout == CTF_BYTES)
        return to->store == STORE_BLOB && add_elements(t, from, to, 1);
    if (from->layout == CTF_ARRAY)
        return to->store == STORE_ARRAY &&
               is_same_number(from->members->type, layout_member(to, 0)) &&
               add_elements(t, from, to, layout_member(to, 0)->size_bytes);
    bool matches = from->layout == CTF_STRUCT && to->store == STORE_STRUCT &&
                   from->member_count == to->type.member_count;
    for (uint32_t i = 0; matches && i < from->member_count; i++)
        matches = add_field(t, from->members[i].type, layout_member(to, i));
    return matches;
}

/* The members of a class's scopes in a row, since CTF 1.6 divides them differently. */
struct member_cursor {
    const struct written_class *class;
    enum scope scope;
    uint32_t index;
};

static const struct layout *next_member(struct member_cursor *cursor)
{
    for (; cursor->scope < SCOPE_COUNT; cursor->scope++, cursor->index = 0) {
        const struct layout *scope = cursor->class->scopes[cursor->scope];
        if (scope && cursor->index < scope->type.member_count)
            return layout_member(scope, cursor->index++);
    }
    return NULL;
}

const struct transcription *transcription_make(const struct record *record,
                                               const struct written_class *class,
                                               struct arena *arena)
{
    const struct ctf_stream *source = (const struct ctf_stream *)record->stream;
    const struct stream_program *stream = source->class;
    const struct event_program *event = (const struct event_program *)record->class;
    if (record->class->duration_end || record->class->is_derived || event->reads_header ||
        event->missing_bit)
        return NULL;
    struct scope_roots scopes =
        scope_roots_of(source->program->schema, stream->class,
                       &stream->class->event_classes[event - stream->events]);
    struct transcriber t = {0};
    struct member_cursor cursor = {class, SCOPE_COMMON_CONTEXT, 0};
    bool matches = true;
    for (t.scope = CTF_COMMON_CONTEXT; matches && t.scope < CTF_SCOPE_COUNT; t.scope++) {
        const struct ctf_type *root = scopes.roots[t.scope];
        matches = !root || root->align_bits <= 8;
        t.latest = NULL;
        for (uint32_t i = 0; matches && root && i < root->member_count; i++) {
            const struct layout *member = next_member(&cursor);
            matches = member && add_field(&t, root->members[i].type, member);
        }
    }
    matches = matches && !next_member(&cursor) && end_step(&t, THEN_END, 0);
    const struct transcription *steps =
        matches ? arena_copy(arena, t.steps.items, t.steps.count * sizeof *steps) : NULL;
    VECTOR_FREE(&t.steps);
    return steps;
}

/* The scanner has walked the event, so every length and terminator lies inside its packet. */
char *transcription_run(const struct transcription *step, const struct event *event,
                        struct buffer *buffer, char *out)
{
    const char *in = transcription_input(event);
    for (;; step++) {
        const char *tail = in + step->run_bytes;
        size_t length = 1, size = 0, kept = 0;
        if (step->tail == THEN_STRING) {
            size = kept = find_zero((const uint8_t *)tail, SIZE_MAX) + 1;
        } else if (step->tail != THEN_END) {
            if (step->length_bytes)
                length = load_le64(tail - step->length_bytes) & bit_mask(8 * step->length_bytes);
            size = kept = length * step->element_bytes;
            if (step->tail == THEN_PADDED_TEXT)
                kept = MIN(size, find_zero((const uint8_t *)tail, size));
        }
        if (UNLIKELY(!(out = output_room(buffer, out, step->run_bytes + kept + 8))))
            return NULL;
        if (UNLIKELY(step->tail == THEN_COUNTED_ELEMENTS)) {
            out = put_literal(out, (struct literal){in, step->run_bytes});
            store_le64(out, length);
            out = put_literal(out + 4, (struct literal){tail, kept});
        } else {
            out = put_literal(out, (struct literal){in, step->run_bytes + kept});
        }
        if (step->tail == THEN_END)
            return out;
        *out = '\0';
        out += step->tail == THEN_PADDED_TEXT;
        in = tail + size;
    }
}
