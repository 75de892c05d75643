#include "formats/ctf/metadata/compile.h"

#include <inttypes.h>

#include "formats/ctf/compare.h"

/* What a type has in it, at any depth. */
enum {
    HAS_SHOWN = 1,
    HAS_HIDDEN = 2,
};

const char *scope_name(enum ctf_scope_id id)
{
    static const char *const names[CTF_SCOPE_COUNT] = {
        [CTF_PACKET_HEADER] = "packet header",       [CTF_PACKET_CONTEXT] = "packet context",
        [CTF_EVENT_HEADER] = "event header",         [CTF_COMMON_CONTEXT] = "common context",
        [CTF_SPECIFIC_CONTEXT] = "specific context", [CTF_PAYLOAD] = "payload",
    };
    return names[id];
}

bool check_magic(struct compiler *compiler, const struct ctf_type *type)
{
    uint32_t at = compiler_member(compiler)->at;
    if (type->layout != CTF_FIXED || type->shown.size_bits != 32)
        return reject(compiler->builder, at, "the magic number must have a size of 32 bits");
    return (compiler->depth == 1 && compiler->frames[0].position == 0) ||
           reject(compiler->builder, at,
                  "the magic number must be the first member of the packet header");
}

static bool compile_type(struct compiler *compiler, const struct draft *draft,
                         struct ctf_type *type, unsigned *contents);

static bool compile_members(struct compiler *compiler, const struct draft *draft,
                            struct ctf_type *type, unsigned *contents)
{
    struct member *shown = SCHEMA_ARRAY(compiler->builder, struct member, type->member_count);
    if (!shown)
        return false;
    type->shown.members = shown;
    struct frame *frame = &compiler->frames[compiler->depth++];
    *frame = (struct frame){.draft = draft, .type = type};
    for (; frame->position < type->member_count; frame->position++) {
        struct ctf_member *member = &type->members[frame->position];
        unsigned inside = 0;
        if (!compile_type(compiler, draft->members->items[frame->position].type, member->type,
                          &inside))
            return false;
        *contents |= inside;
        member->type->member_attributes = draft->members->items[frame->position].attributes;
        member->type->hidden = ctf_has_named_members(type) && inside == HAS_HIDDEN;
        if (!member->type->hidden)
            shown[type->shown.member_count++] = (struct member){member->name, &member->type->shown};
    }
    compiler->depth--;
    return true;
}

static bool allocate_members(struct builder *builder, const struct draft *draft,
                             struct ctf_type *type)
{
    struct ctf_type *types = SCHEMA_ARRAY(builder, struct ctf_type, type->member_count);
    type->members = SCHEMA_ARRAY(builder, struct ctf_member, type->member_count);
    if (!types || !type->members)
        return false;
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct draft_member *member = &draft->members->items[i];
        type->members[i] =
            (struct ctf_member){member->shown_name, &types[i], member->ranges, member->range_count};
    }
    return true;
}

static bool compile_inline_length(struct compiler *compiler, const struct draft *length,
                                  struct ctf_type *sequence)
{
    struct ctf_type *type = SCHEMA_ARRAY(compiler->builder, struct ctf_type, 1);
    if (!type)
        return false;
    *type = length->type;
    type->native_order = length->native_order;
    type->save_slot = compiler->scopes[compiler->scope_id].scope->slot_count++;
    sequence->inline_length = type;
    sequence->source_scope = compiler->scope_id;
    sequence->source_slot = type->save_slot;
    sequence->source_signed = type->shown.kind == SPUR_KIND_SIGNED;
    return true;
}

static bool compile_type(struct compiler *compiler, const struct draft *draft,
                         struct ctf_type *type, unsigned *contents)
{
    *type = draft->type;
    if (!compiler->dialect->prepare(compiler, draft, type))
        return false;
    compiler->roles |= type->roles;
    if (type->member_count && !allocate_members(compiler->builder, draft, type))
        return false;
    if (draft->source && !locate_source(compiler, draft, type))
        return false;
    if (draft->inline_length && !compile_inline_length(compiler, draft->inline_length, type))
        return false;
    if (type->member_count)
        return compile_members(compiler, draft, type, contents);
    *contents = type->roles || type->hidden ? HAS_HIDDEN : HAS_SHOWN;
    return true;
}

static bool compile_scope(struct compiler *compiler, enum ctf_scope_id id,
                          const struct draft *draft, struct ctf_scope *scope)
{
    compiler->scope_id = id;
    compiler->scopes[id] = (struct open_scope){.draft = draft, .scope = scope};
    compiler->roles = 0;
    if (!draft)
        return true;
    unsigned contents = 0;
    scope->root = SCHEMA_ARRAY(compiler->builder, struct ctf_type, 1);
    return scope->root && compile_type(compiler, draft, scope->root, &contents);
}

/* For the class after the `count` that are kept. False if it only repeats one of them. */
static bool settle_event_id(struct builder *builder, uint32_t at, struct ctf_stream_class *stream,
                            size_t count)
{
    enum {
        MOST_RIVALS = 8
    };
    struct ctf_event_class *event = &stream->event_classes[count];
    size_t first = count;
    bool is_repeated = false;
    for (; first > 0 && stream->event_classes[first - 1].id == event->id; first--)
        is_repeated |= same_events(event, &stream->event_classes[first - 1]) &&
                       same_events(&stream->event_classes[first - 1], event);
    if (first == count)
        return true;
    builder_note_breach(
        builder, at, "stream class %" PRIu64 " already has an event class with ID %" PRIu64 "; %s",
        stream->id, event->id,
        is_repeated ? "the two are the same" : "they differ, so events of that ID are left out");
    for (size_t i = first; i <= count && !is_repeated; i++)
        stream->event_classes[i].is_doubtful = true;
    return !is_repeated && count - first < MOST_RIVALS;
}

/* A meaning that does not suit its member is passed over, as after a conversion to doubles. */
static void apply_meanings(struct ctf_event_class *event)
{
    const struct ctf_type *root = event->payload.root;
    for (uint32_t i = 0;
         root && event->annotations.meanings && i < root->member_count && i < LIMIT_MEANT_MEMBERS;
         i++) {
        struct ctf_type *type = root->members[i].type;
        const char *meaning = annotations_meaning(&event->annotations, i);
        unsigned long fraction_bits = *meaning == 'q' ? strtoul(meaning + 1, NULL, 10) : 0;
        if (fraction_bits && fraction_bits <= 64 && type->layout == CTF_FIXED &&
            type_is_integer(type) && type->shown.size_bits <= 64 && !type->shown.labels &&
            type->save_slot == CTF_NO_SLOT) {
            type->fraction_bits = (uint8_t)fraction_bits;
            type->has_sign = type->shown.kind == SPUR_KIND_SIGNED;
            type->shown.kind = SPUR_KIND_FLOAT;
            type->shown.flavor = FLAVOR_FIXED_POINT;
        } else if (annotations_mean(&event->annotations, i, "complex") &&
                   type->layout == CTF_ARRAY && type->source_slot == CTF_NO_SLOT &&
                   type->length == 2 && type->members->type->shown.kind == SPUR_KIND_FLOAT) {
            type->shown.flavor = FLAVOR_COMPLEX;
        }
    }
}

static bool compile_stream(struct compiler *compiler, struct draft_stream *stream,
                           size_t first_event, struct ctf_stream_class *class)
{
    *class = stream->class;
    compiler->stream_class = class;
    compiler->stream_tags = stream->tags;
    if (!compile_scope(compiler, CTF_PACKET_CONTEXT, stream->packet_context,
                       &class->packet_context) ||
        !compile_scope(compiler, CTF_EVENT_HEADER, stream->event_header, &class->event_header))
        return false;
    stream->event_header_roles = compiler->roles;
    if (!compile_scope(compiler, CTF_COMMON_CONTEXT, stream->common_context,
                       &class->common_context))
        return false;

    class->event_classes =
        SCHEMA_ARRAY(compiler->builder, struct ctf_event_class, class->event_class_count);
    if (!class->event_classes)
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < class->event_class_count; i++) {
        const struct draft_event *draft = &compiler->builder->events.items[first_event + i];
        struct ctf_event_class *event = &class->event_classes[kept];
        *event = draft->class;
        compiler->event_tags = draft->tags;
        if (!compile_scope(compiler, CTF_SPECIFIC_CONTEXT, draft->specific_context,
                           &event->specific_context) ||
            !compile_scope(compiler, CTF_PAYLOAD, draft->payload, &event->payload))
            return false;
        apply_meanings(event);
        kept += settle_event_id(compiler->builder, draft->at, class, kept);
    }
    stream->class.event_class_count = class->event_class_count = kept;
    return true;
}

/* Of those that share an ID, the first has the events. It stays if the others only repeat it. */
static void settle_stream_ids(struct builder *builder)
{
    struct draft_stream *drafts = builder->streams.items;
    struct ctf_stream_class *classes = builder->schema->stream_classes;
    size_t kept = 0;
    for (size_t first = 0, end; first < builder->streams.count; first = end) {
        bool is_sure = true;
        for (end = first + 1; end < builder->streams.count && classes[end].id == classes[first].id;
             end++) {
            bool is_repeated = same_packets(&classes[first], &classes[end]);
            builder_note_breach(builder, drafts[end].at,
                                "there is already a stream class with ID %" PRIu64 "; %s",
                                classes[first].id,
                                is_repeated ? "the two are the same"
                                            : "they differ, so packets of that ID are left out");
            is_sure &= is_repeated;
        }
        drafts[kept] = drafts[first];
        classes[kept] = classes[first];
        kept += is_sure;
    }
    builder->schema->stream_class_count = builder->streams.count = kept;
}

static bool compile_classes(struct compiler *compiler)
{
    struct builder *builder = compiler->builder;
    struct ctf_schema *schema = builder->schema;
    if (!compile_scope(compiler, CTF_PACKET_HEADER, builder->packet_header, &schema->packet_header))
        return false;
    builder->packet_header_roles = compiler->roles;

    schema->stream_class_count = builder->streams.count;
    schema->stream_classes = SCHEMA_ARRAY(builder, struct ctf_stream_class, builder->streams.count);
    if (!schema->stream_classes)
        return false;
    for (size_t i = 0, first_event = 0; i < builder->streams.count; i++) {
        struct draft_stream *stream = &builder->streams.items[i];
        size_t declared_count = stream->class.event_class_count;
        if (!compile_stream(compiler, stream, first_event, &schema->stream_classes[i]))
            return false;
        first_event += declared_count;
    }
    settle_stream_ids(builder);
    return true;
}

/* Ties go by position, so that a repeated ID is reported where it is repeated. */
static int compare_streams(const void *left, const void *right)
{
    const struct draft_stream *a = left, *b = right;
    return a->class.id != b->class.id ? COMPARE(a->class.id, b->class.id) : COMPARE(a->at, b->at);
}

static int compare_events(const void *left, const void *right)
{
    const struct draft_event *a = left, *b = right;
    if (a->stream_id != b->stream_id)
        return COMPARE(a->stream_id, b->stream_id);
    return a->class.id != b->class.id ? COMPARE(a->class.id, b->class.id) : COMPARE(a->at, b->at);
}

/* Sorts the classes, and counts the event classes of each stream class. */
static void arrange_classes(struct builder *builder)
{
    VECTOR_SORT(&builder->streams, compare_streams);
    VECTOR_SORT(&builder->events, compare_events);
    struct draft_stream *streams = builder->streams.items;
    size_t kept = 0;
    for (size_t i = 0, owner = 0; i < builder->events.count; i++) {
        const struct draft_event *event = &builder->events.items[i];
        while (owner < builder->streams.count && streams[owner].class.id < event->stream_id)
            owner++;
        if (owner == builder->streams.count || streams[owner].class.id != event->stream_id) {
            builder_note_breach(builder, event->at,
                                "there is no stream class with ID %" PRIu64
                                ", so this event class is left out",
                                event->stream_id);
            continue;
        }
        streams[owner].class.event_class_count++;
        builder->events.items[kept++] = *event;
    }
    builder->events.count = kept;
}

static bool count_scope(struct builder *builder, const struct draft *draft, uint32_t *total)
{
    if (!draft)
        return true;
    *total += draft->expanded_count;
    return *total <= LIMIT_EXPANDED_TYPES ||
           reject_as(builder, SPUR_ELIMIT, draft->at,
                     "with aliases expanded, there are more types than the limit of %d",
                     LIMIT_EXPANDED_TYPES);
}

/* Runs before anything is expanded, so that the refusal costs no memory. */
static bool check_expansion(struct builder *builder)
{
    uint32_t total = 0;
    bool fits = count_scope(builder, builder->packet_header, &total);
    for (size_t i = 0; fits && i < builder->streams.count; i++) {
        const struct draft_stream *stream = &builder->streams.items[i];
        fits = count_scope(builder, stream->packet_context, &total) &&
               count_scope(builder, stream->event_header, &total) &&
               count_scope(builder, stream->common_context, &total);
    }
    for (size_t i = 0; fits && i < builder->events.count; i++) {
        const struct draft_event *event = &builder->events.items[i];
        fits = count_scope(builder, event->specific_context, &total) &&
               count_scope(builder, event->payload, &total);
    }
    return fits;
}

static bool keep_lists(struct builder *builder)
{
    struct ctf_schema *schema = builder->schema;
    schema->clock_count = builder->clocks.count;
    schema->clocks = arena_copy(&schema->arena, builder->clocks.items,
                                builder->clocks.count * sizeof(struct clock *));
    schema->environment.count = builder->environment.count;
    schema->environment.entries =
        arena_copy(&schema->arena, builder->environment.items,
                   builder->environment.count * sizeof(struct environment_entry));
    return (schema->clocks && schema->environment.entries) || reject_memory(builder);
}

bool compile_schema(struct builder *builder, const struct dialect *dialect)
{
    struct compiler compiler = {.builder = builder, .dialect = dialect};
    arrange_classes(builder);
    bool compiled = check_expansion(builder) && compile_classes(&compiler) && keep_lists(builder);
    table_free(&compiler.path_nodes);
    return compiled;
}
