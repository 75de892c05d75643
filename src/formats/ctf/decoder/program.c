#include "formats/ctf/decoder/program.h"

#include <inttypes.h>

#include "formats/ctf/decoder/gather.h"
#include "formats/ctf/decoder/leap.h"
#include "formats/ctf/decoder/logs.h"
#include "formats/ctf/decoder/missing.h"
#include "model/limits.h"
#include "model/place.h"

enum {
    BOTH_BYTE_ORDERS = 3,
    SLOTS_ON_STACK = 16,
    SPARE_TABLE_ENTRIES = 4096, /* bounds what sparse IDs waste */
};

static COLD bool fail_to_decode(const struct event *event, const struct machine *machine,
                                enum fault fault, struct spur_error *error)
{
    const struct ctf_packet *packet = (const struct ctf_packet *)event->packet;
    char cause[160];
    int code = machine_explain(machine, fault, cause, sizeof cause);
    return fail(error, code, "%s: byte %" PRIu64 ": cannot decode an event: %s", packet->path,
                packet->offset_bytes + event->position / 8, cause);
}

static bool decode_event(const struct event *event, struct spur_value *frame, struct arena *arena,
                         struct spur_error *error)
{
    const struct event_program *program = (const struct event_program *)event->class;
    const struct ctf_packet *packet = (const struct ctf_packet *)event->packet;
    struct slot slots[SLOTS_ON_STACK];
    struct machine machine = {
        .origin = packet->packet.origin,
        .position = event->position,
        .end = packet->end,
        .slots = slots,
        .arena = arena,
        .values_left = LIMIT_EVENT_VALUES,
    };
    if (UNLIKELY(program->slot_count > SLOTS_ON_STACK)) {
        machine.slots = arena_take(arena, program->slot_count * sizeof *slots);
        if (!machine.slots)
            return fail_memory(error);
    }
    if (UNLIKELY(program->packet_slot_count))
        memcpy(machine.slots, packet->slots, program->packet_slot_count * sizeof *slots);
    enum fault fault = machine_run(&machine, program->values.ops, frame);
    return LIKELY(!fault) || fail_to_decode(event, &machine, fault, error);
}

struct builder {
    struct plan_compiler compiler;
    struct plan_request request;
    struct arena *arena;
    const struct trace *trace;
    bool checks_order;
    bool counts_bytes; /* the content's size does */
    bool lacks_annotations;
};

/* Compiles a plan that finds faults and takes roles, and may keep values. */
static bool compile_pass(struct builder *builder, enum ctf_scope_id first, enum ctf_scope_id last,
                         bool keeps_values, struct plan *plan)
{
    struct plan_request request = builder->request;
    request.first = first;
    request.last = last;
    request.first_kept = keeps_values ? first : CTF_SCOPE_COUNT;
    request.takes_roles = true;
    request.checks_order = builder->checks_order;
    return plan_compile(&builder->compiler, &request, builder->arena, plan);
}

static const struct spur_type *shown_scope(const struct ctf_scope *scope)
{
    return scope->root ? &scope->root->shown : NULL;
}

/* A packet context that holds only fields with roles is not shown at all. */
static const struct spur_type *shown_packet_context(const struct ctf_stream_class *class)
{
    const struct spur_type *shown = shown_scope(&class->packet_context);
    return shown && shown->member_count ? shown : NULL;
}

/* Returns the first field in the type that has one of the roles, or NULL. */
static const struct ctf_type *find_role(const struct ctf_type *type, unsigned roles)
{
    if (!type || type->roles & roles)
        return type;
    const struct ctf_type *found = NULL;
    for (uint32_t i = 0; i < type->member_count && !found; i++)
        found = find_role(type->members[i].type, roles);
    return found;
}

static uint64_t find_stamp_mask(const struct ctf_type *type)
{
    if (type && type->roles & CTF_ROLE_BIT(CTF_ROLE_CLOCK))
        return type->layout == CTF_FIXED ? bit_mask(type->shown.size_bits) : UINT64_MAX;
    uint64_t mask = 0;
    for (uint32_t i = 0; type && i < type->member_count; i++) {
        uint64_t inner = find_stamp_mask(type->members[i].type);
        mask = mask && inner ? mask & inner : mask | inner;
    }
    return mask;
}

/* CTF 1.6 has no place for annotations. */
static enum phase phase_by_name(const struct event_class *class)
{
    const char *suffix = class->name ? strrchr(class->name, '_') : NULL;
    for (enum phase phase = PHASE_BEGIN; suffix && phase <= PHASE_END; phase++)
        if (strcmp(suffix + 1, phase_name(phase)) == 0 &&
            place_of_name(class, IN_CONTEXT, SPAN_ID_CONTEXT, 0).type)
            return phase;
    return PHASE_WHOLE;
}

static bool compile_event(struct builder *builder, struct stream_program *stream,
                          const struct ctf_event_class *class, struct event_program *event)
{
    builder->request.scopes[CTF_SPECIFIC_CONTEXT] = &class->specific_context;
    builder->request.scopes[CTF_PAYLOAD] = &class->payload;
    if (!compile_pass(builder, CTF_COMMON_CONTEXT, CTF_PAYLOAD, false, &event->skip))
        return false;
    event->is_doubtful = class->is_doubtful;
    event->reads_header = event->skip.sources & 1u << CTF_EVENT_HEADER;

    struct plan_request request = builder->request;
    request.first = event->reads_header ? CTF_EVENT_HEADER : CTF_COMMON_CONTEXT;
    request.last = CTF_PAYLOAD;
    request.first_kept = CTF_COMMON_CONTEXT;
    if (!plan_compile(&builder->compiler, &request, builder->arena, &event->values))
        return false;
    event->slot_count = plan_slots_before(&request, CTF_SCOPE_COUNT);
    if (event->values.sources & (1u << CTF_PACKET_HEADER | 1u << CTF_PACKET_CONTEXT))
        event->packet_slot_count = stream->packet_slot_count;
    stream->slot_count = MAX(stream->slot_count, event->slot_count);

    event->class = (struct event_class){
        .decode = decode_event,
        .frame_size = event->values.frame_size,
        .name = class->identity.name,
        .id = class->id,
        .stream_class_id = stream->class->id,
        .level = class->log_level == CTF_NO_LOG_LEVEL ? NO_LEVEL : class->log_level,
        .emf_uri = class->emf_uri,
        .annotations = class->annotations,
        .scopes = {shown_packet_context(stream->class), shown_scope(&stream->class->common_context),
                   shown_scope(&class->specific_context), shown_scope(&class->payload)},
        .trace = builder->trace,
    };
    if (builder->lacks_annotations)
        event->class.annotations.phase = phase_by_name(&event->class);
    return gather_compile(event, builder->arena);
}

static bool build_stride_table(struct stream_program *stream, unsigned shortest_bits,
                               struct arena *arena)
{
    struct stride_table *table = &stream->strides;
    const struct ctf_stream_class *class = stream->class;
    size_t class_count = class->event_class_count;
    table->header = stride_from_header(&stream->event_header);
    if (!table->header.usable || class_count == 0)
        return true;
    /* With no ID in the header the loop sees 0, which then stands for the only class. */
    bool only_class = !table->header.id.mask && class_count == 1;
    uint64_t last_id = only_class ? 0 : class->event_classes[class_count - 1].id;
    table->count = MIN(last_id, class_count * MIN(class_count, 4) + SPARE_TABLE_ENTRIES) + 1;
    table->entries = ARENA_ARRAY(arena, struct stride_entry, table->count);
    if (!table->entries)
        return false;
    for (uint64_t id = 0; id < table->count; id++)
        table->entries[id] = STRIDE_ENTRY_NONE;
    for (size_t i = 0; i < class_count; i++) {
        const struct event_program *event = &stream->events[i];
        uint64_t id = only_class ? 0 : event->class.id;
        if (event->is_doubtful || id >= table->count || id < table->header.ids.low ||
            id > table->header.ids.high)
            continue;
        struct stride_entry *entry = &table->entries[id];
        if (!stride_from_body(&event->skip, &event->class, arena, entry))
            return false;
        /* An event that may be empty, or only padding, is not for the loop to judge. */
        if ((uint64_t)table->header.size_bits + entry->size_bits < shortest_bits &&
            !(entry->strides && entry->strides->tail == TAIL_STRING))
            *entry = STRIDE_ENTRY_NONE;
    }
    return leap_compile(table, arena);
}

static bool compile_stream(struct builder *builder, const struct ctf_stream_class *class,
                           struct stream_program *stream)
{
    builder->request.scopes[CTF_PACKET_CONTEXT] = &class->packet_context;
    builder->request.scopes[CTF_EVENT_HEADER] = &class->event_header;
    builder->request.scopes[CTF_COMMON_CONTEXT] = &class->common_context;
    stream->class = class;
    stream->packet_slot_count = plan_slots_before(&builder->request, CTF_EVENT_HEADER);
    stream->slot_count = plan_slots_before(&builder->request, CTF_SPECIFIC_CONTEXT);
    if (class->clock)
        clock_scale_init(&stream->scale, class->clock);
    stream->events = ARENA_ARRAY(builder->arena, struct event_program, class->event_class_count);
    if (!stream->events ||
        !compile_pass(builder, CTF_PACKET_CONTEXT, CTF_PACKET_CONTEXT, false,
                      &stream->context_skip) ||
        !compile_pass(builder, CTF_PACKET_CONTEXT, CTF_PACKET_CONTEXT, true,
                      &stream->context_values) ||
        !compile_pass(builder, CTF_EVENT_HEADER, CTF_EVENT_HEADER, false, &stream->event_header))
        return false;
    const struct ctf_type *context = class->packet_context.root;
    const struct ctf_type *bitmap =
        find_role(class->event_header.root, CTF_ROLE_BIT(CTF_ROLE_MISSING_FIELDS));
    stream->stamp_mask = find_stamp_mask(class->event_header.root);
    stream->checksum_field = find_role(context, CTF_ROLE_BIT(CTF_ROLE_CHECKSUM));
    for (size_t i = 0; i < class->event_class_count; i++) {
        if (!compile_event(builder, stream, &class->event_classes[i], &stream->events[i]))
            return false;
        if (bitmap)
            missing_allow(&stream->events[i], bitmap->members[0].type);
        if (class->event_classes[i].annotations.format)
            logs_add_message(&stream->events[i]);
    }
    bool may_end_in_padding = builder->counts_bytes || find_role(context, CTF_SEAL_ROLES);
    return build_stride_table(stream, may_end_in_padding ? 8 : 1, builder->arena);
}

/* Only such a schema can break the rule that one byte holds one byte order. */
static bool mixes_orders_within_bytes(const struct ctf_schema *schema)
{
    unsigned orders = plan_partial_byte_orders(schema->packet_header.root);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        orders |= plan_partial_byte_orders(stream->packet_context.root) |
                  plan_partial_byte_orders(stream->event_header.root) |
                  plan_partial_byte_orders(stream->common_context.root);
        for (size_t j = 0; j < stream->event_class_count; j++)
            orders |= plan_partial_byte_orders(stream->event_classes[j].specific_context.root) |
                      plan_partial_byte_orders(stream->event_classes[j].payload.root);
    }
    return orders == BOTH_BYTE_ORDERS;
}

bool program_compile(const struct ctf_schema *schema, const struct trace *trace,
                     struct arena *arena, struct program *program)
{
    struct builder builder = {
        .request.scopes[CTF_PACKET_HEADER] = &schema->packet_header,
        .arena = arena,
        .trace = trace,
        .checks_order = mixes_orders_within_bytes(schema),
        .counts_bytes = schema->dialect == CTF_DIALECT_1_6,
        .lacks_annotations = schema->dialect == CTF_DIALECT_1_6,
    };
    *program = (struct program){
        .schema = schema,
        .signature = {.magic = CTF_MAGIC, .has_uuid = schema->has_uuid},
        .packet_slot_count = schema->packet_header.slot_count,
        .streams = ARENA_ARRAY(arena, struct stream_program, schema->stream_class_count),
    };
    memcpy(program->signature.uuid, schema->uuid, CTF_UUID_BYTES);
    bool compiled = program->streams && compile_pass(&builder, CTF_PACKET_HEADER, CTF_PACKET_HEADER,
                                                     false, &program->packet_header);
    for (size_t i = 0; compiled && i < schema->stream_class_count; i++) {
        struct stream_program *stream = &program->streams[i];
        compiled = compile_stream(&builder, &schema->stream_classes[i], stream);
        program->packet_slot_count = MAX(program->packet_slot_count, stream->packet_slot_count);
    }
    VECTOR_FREE(&builder.compiler.ops);
    return compiled;
}

bool program_refresh_context(struct program *program, size_t stream_index, struct arena *arena)
{
    struct stream_program *stream = &program->streams[stream_index];
    struct builder builder = {
        .request.scopes = {&program->schema->packet_header, &stream->class->packet_context},
        .arena = arena,
        .checks_order = mixes_orders_within_bytes(program->schema),
    };
    for (size_t i = 0; i < stream->class->event_class_count; i++)
        stream->events[i].class.scopes[SCOPE_PACKET_CONTEXT] = shown_packet_context(stream->class);
    bool compiled = compile_pass(&builder, CTF_PACKET_CONTEXT, CTF_PACKET_CONTEXT, true,
                                 &stream->context_values);
    VECTOR_FREE(&builder.compiler.ops);
    return compiled;
}

/* Searches classes, whose first member is their ID. Returns count if there is none. */
static size_t find_class(const void *classes, size_t count, size_t class_bytes,
                         const struct roles *roles, enum ctf_role role)
{
    bool has_id = roles->seen & CTF_ROLE_BIT(role);
    if (!has_id && count == 1)
        return 0;
    uint64_t wanted = has_id ? roles->values[role] : 0;
    size_t low = 0, high = count;
    /* IDs usually count from 0, so the first guess is the ID itself. */
    for (size_t guess = MIN(wanted, count - 1); low < high; guess = low + (high - low) / 2) {
        uint64_t id = *(const uint64_t *)((const char *)classes + guess * class_bytes);
        if (id == wanted)
            return guess;
        if (id < wanted)
            low = guess + 1;
        else
            high = guess;
    }
    return count;
}

_Static_assert(offsetof(struct ctf_stream_class, id) == 0, "find_class needs it first");
_Static_assert(offsetof(struct ctf_event_class, id) == 0, "find_class needs it first");

const struct stream_program *program_find_stream(const struct program *program,
                                                 const struct roles *roles)
{
    const struct ctf_schema *schema = program->schema;
    size_t found = find_class(schema->stream_classes, schema->stream_class_count,
                              sizeof *schema->stream_classes, roles, CTF_ROLE_STREAM_CLASS_ID);
    return found < schema->stream_class_count ? &program->streams[found] : NULL;
}

const struct event_program *program_find_event(const struct stream_program *stream,
                                               const struct roles *roles)
{
    const struct ctf_stream_class *class = stream->class;
    size_t found = find_class(class->event_classes, class->event_class_count,
                              sizeof *class->event_classes, roles, CTF_ROLE_EVENT_CLASS_ID);
    return found < class->event_class_count ? &stream->events[found] : NULL;
}
