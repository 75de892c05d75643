#include "formats/ctf/writer/classes.h"

#include "formats/ctf/carrier.h"
#include "formats/ctf/ctf.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/writer/names.h"
#include "model/formless.h"
#include "model/place.h"

#define WARN(written, text) \
    notices_warn_once((written)->request->notices, "%s: " text, (written)->request->name)

typedef VECTOR(struct layout_item) item_list;

/* A source's own seal means nothing in the output. */
static bool is_dropped_seal_field(const struct layout_maker *maker, const struct spur_type *type)
{
    return maker->source && (maker->is_sealed || maker->dialect == CTF_DIALECT_1_6) &&
           ((const struct ctf_type *)type)->roles & CTF_SEAL_ROLES;
}

static bool add_items(item_list *items, const struct layout_maker *maker,
                      const struct event_class *class, enum scope scope)
{
    uint32_t first = 0;
    for (enum scope before = SCOPE_COMMON_CONTEXT; before < scope; before++)
        first += scope_size(class, before);
    for (uint32_t i = 0; i < scope_size(class, scope); i++) {
        struct member member = class->scopes[scope]->members[i];
        if (!(scope == SCOPE_PACKET_CONTEXT && is_dropped_seal_field(maker, member.type)) &&
            !VECTOR_PUSH(items, (struct layout_item){member, first + i}))
            return false;
    }
    return true;
}

/* CTF 1.6 has no specific context, so the stream's takes that in. */
static bool make_scopes(struct layout_maker *maker, const struct record *record,
                        struct written_class *class)
{
    static const enum ctf_scope_id ids[SCOPE_COUNT] = {CTF_PACKET_CONTEXT, CTF_COMMON_CONTEXT,
                                                       CTF_SPECIFIC_CONTEXT, CTF_PAYLOAD};
    const struct event_class *source = record->class;
    const struct layout_item message = {{"message", &plain_types[SPUR_KIND_STRING]},
                                        source->message_end - 1};
    bool joins = maker->dialect == CTF_DIALECT_1_6, made = true;
    item_list items = {0};
    for (enum scope scope = 0; scope < SCOPE_COUNT && made; scope++) {
        made = add_items(&items, maker, source, scope) &&
               (scope != SCOPE_SPECIFIC_CONTEXT || !class->has_message ||
                VECTOR_PUSH(&items, message));
        if (joins && scope == SCOPE_COMMON_CONTEXT)
            continue;
        enum scope target = joins && scope == SCOPE_SPECIFIC_CONTEXT ? SCOPE_COMMON_CONTEXT : scope;
        if (made && (items.count || (scope != SCOPE_PACKET_CONTEXT && source->scopes[target])))
            made = (class->scopes[target] =
                        layout_of_scope(maker, ids[target], items.items, (uint32_t)items.count,
                                        scope == SCOPE_PACKET_CONTEXT ? record->packet_context
                                                                      : record->frame)) != NULL;
        items.count = 0;
    }
    VECTOR_FREE(&items);
    return made;
}

static bool keeps_clock(const struct written_schema *written, const struct clock *clock)
{
    return ctf_schema_of(written->trace) && clock->shift_ns == 0 &&
           written->dialect != CTF_DIALECT_1_6;
}

/* Records and losses come in order, so the first tells how far back a new clock must reach. */
static struct clock *find_clock(struct written_schema *written, const struct clock *source,
                                int64_t first_ns)
{
    const uintptr_t key[] = {'c', (uintptr_t)source};
    void **slot = table_slot(&written->known, key, sizeof key);
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct clock *clock = arena_copy(&written->schema.arena, source, sizeof *source);
    if (!clock || !VECTOR_PUSH(&written->clocks, clock))
        return NULL;
    if (!keeps_clock(written, source)) {
        first_ns = MIN(first_ns, written->earliest_loss_ns);
        bool reaches_back = first_ns < 0 && written->dialect != CTF_DIALECT_1_6;
        /* Readers refuse an offset that is no time itself. */
        bool is_extreme = reaches_back && first_ns / NS_PER_S == INT64_MIN / NS_PER_S;
        *clock = (struct clock){
            .identity = {.name = source->identity.name ? source->identity.name : "default"},
            .description = source->description,
            .attributes = source->attributes,
            .frequency_hz = NS_PER_S,
            .offset_s = reaches_back ? first_ns / NS_PER_S - 1 : 0,
            .offset_ticks = is_extreme ? (uint64_t)(first_ns % NS_PER_S + NS_PER_S) : 0,
            .from_epoch = source->from_epoch,
            .origin = source->origin};
    }
    if (written->origins != ORIGINS_KEPT && !clock->from_epoch) {
        written->pretends_origin = written->origins == ORIGINS_PRETENDED;
        clock->from_epoch = true;
        clock->origin = (struct identity){0};
    }
    if (written->dialect == CTF_DIALECT_1_6 && source->from_epoch)
        WARN(written, "CTF 1.6 cannot say that its times count from the Unix epoch");
    return *slot = clock;
}

/* The source's ID goes to the first class made from it, since IDs order events of one instant. */
static bool number_stream_class(struct written_schema *written, const struct stream *stream,
                                uint64_t *id)
{
    const uint64_t key[] = {'i', stream->class_id};
    bool is_free = stream->class_id < INT32_MAX && !table_get(&written->known, key, sizeof key);
    bool is_first = written->stream_classes.count == 0;
    for (size_t i = 0; is_first && i < written->trace->stream_count; i++) {
        uint64_t other = written->trace->streams[i]->class_id;
        if (other < INT32_MAX)
            written->next_stream_class_id = MAX(written->next_stream_class_id, (uint32_t)other + 1);
    }
    written->next_stream_class_id =
        MAX(written->next_stream_class_id, is_free ? (uint32_t)stream->class_id + 1 : 0);
    *id = is_free ? stream->class_id : written->next_stream_class_id++;
    return table_put(&written->known, key, sizeof key, written);
}

/* NULL unless the source has attributes to keep. */
static const struct ctf_stream_class *source_stream_class(const struct written_schema *written,
                                                          const struct stream *stream)
{
    const struct ctf_schema *source = ctf_schema_of(written->trace);
    for (size_t i = 0; source && source->has_attributes && i < source->stream_class_count; i++)
        if (source->stream_classes[i].id == stream->class_id)
            return &source->stream_classes[i];
    return NULL;
}

static void keep_root_attributes(struct ctf_scope *made, const struct ctf_scope *source)
{
    if (made->root && source->root)
        made->root->attributes = source->root->attributes;
}

static void keep_event_attributes(struct ctf_event_class *made,
                                  const struct ctf_stream_class *stream,
                                  const struct event_class *class)
{
    for (size_t i = 0; stream && i < stream->event_class_count; i++) {
        const struct ctf_event_class *source = &stream->event_classes[i];
        if (source->id != class->id)
            continue;
        made->attributes = source->attributes;
        keep_root_attributes(&made->specific_context, &source->specific_context);
        keep_root_attributes(&made->payload, &source->payload);
    }
}

static struct written_stream_class *new_stream_class(struct written_schema *written,
                                                     const struct stream *stream,
                                                     const struct layout *const *scopes,
                                                     int64_t time_ns)
{
    struct arena *arena = &written->schema.arena;
    struct head_form form = classes_head_form(written, stream->clock != NULL);
    struct written_stream_class *made = ARENA_NEW(arena, struct written_stream_class);
    if (!made || !number_stream_class(written, stream, &made->class.id) ||
        !VECTOR_PUSH(&written->stream_classes, made) ||
        (stream->clock && !(made->class.clock = find_clock(written, stream->clock, time_ns))))
        return NULL;
    made->counts_ns = stream->clock && !keeps_clock(written, stream->clock);
    made->class.packet_context.root =
        head_declare(form, CTF_PACKET_CONTEXT, scopes[SCOPE_PACKET_CONTEXT], arena);
    made->class.event_header.root = head_declare(form, CTF_EVENT_HEADER, NULL, arena);
    made->class.common_context.root = (struct ctf_type *)scopes[SCOPE_COMMON_CONTEXT];
    const struct ctf_stream_class *source = source_stream_class(written, stream);
    if (source) {
        made->class.attributes = source->attributes;
        keep_root_attributes(&made->class.packet_context, &source->packet_context);
        keep_root_attributes(&made->class.common_context, &source->common_context);
    }
    return made->class.packet_context.root && made->class.event_header.root ? made : NULL;
}

static void start_signature(struct buffer *signature, char kind, const struct stream *stream)
{
    const uint64_t words[] = {(uint64_t)kind, stream->class_id, (uintptr_t)stream->clock};
    signature->size = 0;
    buffer_append(signature, words, sizeof words);
}

static struct written_stream_class *find_stream_class(struct written_schema *written,
                                                      const struct stream *stream,
                                                      const struct layout *const *scopes,
                                                      int64_t time_ns)
{
    struct buffer key = {0};
    start_signature(&key, 's', stream);
    layout_sign(scopes[SCOPE_PACKET_CONTEXT], false, &key);
    layout_sign(scopes[SCOPE_COMMON_CONTEXT], false, &key);
    struct written_stream_class *found =
        key.failed ? NULL : table_get(&written->known, key.data, key.size);
    if (!found && !key.failed && (found = new_stream_class(written, stream, scopes, time_ns)) &&
        !table_put(&written->known, key.data, key.size, found))
        found = NULL;
    buffer_free(&key);
    return found;
}

struct written_stream_class *classes_find_bare_stream(struct written_schema *written,
                                                      const struct stream *stream,
                                                      struct spur_error *error)
{
    struct written_stream_class *found =
        find_stream_class(written, stream, (const struct layout *[SCOPE_COUNT]){0}, 0);
    if (!found)
        error_set(error, SPUR_ENOMEM, "out of memory");
    return found;
}

static bool mark_missing_fields(struct written_class *class, struct arena *arena)
{
    const struct layout *payload = class->scopes[SCOPE_PAYLOAD];
    uint32_t count = payload ? payload->type.member_count : 0, declared = 0;
    char *bitmap = ARENA_ARRAY(arena, char, count / 8 + 1);
    for (uint32_t i = 0; bitmap && i < count; i++) {
        enum store store = layout_member(payload, i)->store;
        class->head.has_missing |= store == STORE_MISSING;
        bitmap[declared / 8] =
            (char)(bitmap[declared / 8] | (store == STORE_MISSING) << declared % 8);
        declared += store != STORE_NOTHING;
    }
    class->head.missing = (struct literal){bitmap, (declared + 7) / 8};
    return bitmap != NULL;
}

static bool declare_event(struct written_schema *written, const struct record *record,
                          struct written_class *class)
{
    static const char *const suffixes[] = {
        [PHASE_WHOLE] = "", [PHASE_BEGIN] = "_begin", [PHASE_END] = "_end"};
    struct arena *arena = &written->schema.arena;
    const struct event_class *source = record->class;
    class->head.id = (uint32_t) class->stream_class->events.count;
    struct ctf_event_class event = {
        .id = class->head.id,
        .identity.name = source->name
                             ? arena_printf(arena, "%s%s", source->name, suffixes[record->phase])
                             : NULL,
        .log_level = source->level,
        .emf_uri = carrier_foreign_uri(source->emf_uri),
        .annotations = source->annotations,
        .specific_context.root = (struct ctf_type *)class->scopes[SCOPE_SPECIFIC_CONTEXT],
        .payload.root = (struct ctf_type *)class->scopes[SCOPE_PAYLOAD],
    };
    event.annotations.phase = record->phase ? record->phase : event.annotations.phase;
    if (record->phase != PHASE_END)
        keep_event_attributes(&event, source_stream_class(written, record->stream), source);
    struct annotations untold = event.annotations;
    if (place_of_name(source, IN_CONTEXT, SPAN_ID_CONTEXT, 0).type)
        untold.phase = PHASE_WHOLE;
    if (written->dialect == CTF_DIALECT_1_6 && carrier_is_needed(&untold))
        WARN(written, "format strings, source locations, state rules and the roles of spans with "
                      "no span_id were left out");
    if (written->dialect == CTF_DIALECT_1_8 && carrier_is_needed(&event.annotations) &&
        event.emf_uri)
        WARN(written, "model URIs were left out where Spur needs their place");
    if (record->phase != PHASE_WHOLE)
        WARN(written, "each event with a duration became two, NAME_begin and NAME_end");
    if (!source->name)
        dialect_warn_of_no_name(written->dialect, written->request);
    if (class->has_message)
        WARN(written, "messages became the context field \"message\"");
    if (written->dialect == CTF_DIALECT_1_6 && (source->level != NO_LEVEL || event.emf_uri))
        WARN(written, "levels and model URIs were left out");
    return (event.identity.name || !source->name) &&
           VECTOR_PUSH(&class->stream_class->events, event) &&
           (written->dialect != CTF_DIALECT_1_6 || mark_missing_fields(class, arena));
}

static void sign_class(struct buffer *signature, const struct record *record,
                       const struct written_class *class)
{
    const struct event_class *source = record->class;
    const uint64_t words[] = {source->index, record->phase, (uint64_t)source->level};
    start_signature(signature, 'e', record->stream);
    buffer_append(signature, words, sizeof words);
    buffer_append(signature, source->name ? source->name : "",
                  source->name ? strlen(source->name) + 1 : 0);
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        layout_sign(class->scopes[scope], true, signature);
}

/* Most records that get here have a class already, so the layouts are first made in scratch memory.
 */
static const struct written_class *find_class(struct written_schema *written,
                                              const struct record *record, bool counts)
{
    const struct layout_maker fresh = {
        .dialect = written->dialect,
        .source = ctf_schema_of(written->trace),
        .counts = counts,
        .marks_missing = written->dialect == CTF_DIALECT_1_6 && record->stream->clock,
        .is_sealed = seal_is_used(written->seal),
        .arena = &written->scratch,
        .output_name = written->request->name,
    };
    struct layout_maker maker = fresh;
    struct written_class draft = {.phase = record->phase,
                                  .has_message = record_has_message(record)};
    struct buffer *signature = &written->signature;
    arena_reset(&written->scratch);
    if (!make_scopes(&maker, record, &draft))
        return NULL;
    sign_class(signature, record, &draft);
    struct written_class *class =
        signature->failed ? NULL : table_get(&written->known, signature->data, signature->size);
    if (class || signature->failed)
        return class;
    maker = fresh;
    maker.arena = &written->schema.arena;
    maker.notices = written->request->notices;
    written->class_count++;
    bool made = (class = arena_copy(maker.arena, &draft, sizeof draft)) &&
                make_scopes(&maker, record, class) &&
                (class->stream_class =
                     find_stream_class(written, record->stream, class->scopes, record->time_ns)) &&
                declare_event(written, record, class) &&
                table_put(&written->known, signature->data, signature->size, class);
    return made ? class : NULL;
}

const struct written_class *classes_find(struct written_schema *written,
                                         const struct record *record, bool counts,
                                         struct spur_error *error)
{
    const struct written_class *class = find_class(written, record, counts);
    if (!class)
        error_set(error, SPUR_ENOMEM, "out of memory");
    else if (written->class_count <= MOST_WRITTEN_CLASSES)
        return class;
    else
        error_set(error, SPUR_ELIMIT,
                  "%s: the events have more than %d different names and shapes, and CTF needs a "
                  "class for each",
                  written->request->name, MOST_WRITTEN_CLASSES);
    return NULL;
}

static bool keep_environment(struct written_schema *written)
{
    struct environment source = written->trace->environment;
    struct arena *arena = &written->schema.arena;
    struct environment_entry *entries =
        ARENA_ARRAY(arena, struct environment_entry, source.count + 1);
    written->schema.environment = (struct environment){entries, source.count};
    struct table taken = {0};
    bool kept = entries != NULL;
    for (size_t i = 0; kept && i < source.count; i++) {
        entries[i] = source.entries[i];
        const char *name = name_for_field(entries[i].name, written->dialect, arena);
        if (name && written->dialect == CTF_DIALECT_1_8 && !is_plain_identifier(name))
            name = arena_printf(arena, "_%s", name);
        kept = (entries[i].name = name_take(&taken, name, arena)) != NULL;
        if (kept && strcmp(entries[i].name, source.entries[i].name) != 0)
            WARN(written, "names in the environment were changed where they were not allowed");
    }
    if (kept && written->pretends_origin)
        entries[written->schema.environment.count++] =
            (struct environment_entry){CTF_UNKNOWN_ORIGIN_ENTRY, "unknown", false};
    table_free(&taken);
    return kept;
}

static bool complete_schema(struct written_schema *written)
{
    struct ctf_schema *schema = &written->schema;
    const struct ctf_schema *source = ctf_schema_of(written->trace);
    schema->attributes = source ? source->attributes : NULL;
    schema->preamble_attributes = source ? source->preamble_attributes : NULL;
    schema->clocks = written->clocks.items;
    schema->clock_count = written->clocks.count;
    schema->packet_header.root =
        head_declare(classes_head_form(written, false), CTF_PACKET_HEADER, NULL, &schema->arena);
    schema->stream_class_count = written->stream_classes.count;
    schema->stream_classes =
        ARENA_ARRAY(&schema->arena, struct ctf_stream_class, schema->stream_class_count);
    for (size_t i = 0; schema->stream_classes && i < schema->stream_class_count; i++) {
        const struct written_stream_class *class = written->stream_classes.items[i];
        schema->stream_classes[i] = class->class;
        schema->stream_classes[i].event_classes = class->events.items;
        schema->stream_classes[i].event_class_count = class->events.count;
    }
    return schema->packet_header.root && schema->stream_classes && keep_environment(written);
}

bool classes_describe(struct written_schema *written, struct buffer *out, struct spur_error *error)
{
    /* Babeltrace refuses CTF 2 metadata with no stream class. */
    if (written->dialect == CTF_DIALECT_2 && written->stream_classes.count == 0 &&
        !classes_find_bare_stream(written, &(struct stream){0}, error))
        return false;
    if (!complete_schema(written))
        return fail_memory(error);
    dialect_warn_of_attributes(ctf_schema_of(written->trace), true, written->request);
    dialect_describe(written->dialect, &written->schema, out);
    if (out->failed)
        return fail_memory(error);
    if (out->size > LIMIT_METADATA_BYTES)
        return fail(error, SPUR_ELIMIT,
                    "%s: the metadata of its %zu event classes would be past the limit of %d MiB",
                    written->request->name, written->class_count, LIMIT_METADATA_BYTES >> 20);
    struct notices unused = {0};
    struct spur_error cause;
    struct ctf_schema *read_back =
        ctf_metadata_parse("metadata", out->data, out->size, &unused, &cause);
    bool is_readable = read_back != NULL;
    ctf_schema_free(read_back);
    notices_free(&unused);
    return is_readable || fail(error, cause.code, "%s: these events cannot be described in %s: %s",
                               written->request->name, written->request->format, cause.message);
}

void classes_free(struct written_schema *written)
{
    for (size_t i = 0; i < written->stream_classes.count; i++)
        VECTOR_FREE(&written->stream_classes.items[i]->events);
    VECTOR_FREE(&written->stream_classes);
    VECTOR_FREE(&written->clocks);
    table_free(&written->known);
    arena_free(&written->scratch);
    arena_free(&written->schema.arena);
    buffer_free(&written->signature);
}
