#include "model/timeline/entries.h"

#include <math.h>

#include "model/decoding.h"
#include "model/formless.h"
#include "model/place.h"
#include "model/spelling.h"

enum {
    ABSENT = -1
};

/* Positions are among the values of decoding_run_whole. */
struct plan {
    enum mark_kind kind;
    const char *span_name;
    int32_t owner[OWNER_CPU];
    uint32_t first_field;
    uint32_t *positions; /* of the arguments that vary, which come first */
    uint32_t position_count;
    struct spur_value constants[2];
    uint32_t constant_count;
    const void *arguments;
    struct counter_field {
        uint32_t field;
        bool takes_integers;
    } * counters;
    uint32_t counter_count;
};

struct entry_printer {
    struct printer printer;
    struct timeline *timeline;
    struct decoding decoding;
    struct arena own_arena;
    VECTOR(const struct spur_value *) values;
};

static bool is_letter(char character)
{
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

/* The list ends with NULL. */
static bool has_word(const char *name, const char *const *words)
{
    for (size_t size = 0; *name; name += size ? size : 1) {
        for (size = 0; is_letter(name[size]);)
            size++;
        for (const char *const *word = words; *word; word++)
            if (spells_word(name, size, *word))
                return true;
    }
    return false;
}

/* Most integers are identifiers, so only a name can say that one is a measurement. */
static void find_counters(struct plan *plan, const struct event_class *class)
{
    static const char *const of_events[] = {"counter", "counters", "gauge",
                                            "metric",  "metrics",  NULL};
    static const char *const of_identifiers[] = {"id", "pid", "tid", "cpu", "fd", NULL};
    static const char *const of_fields[] = {"value", "counter", "gauge", "depth", "usage", NULL};
    bool is_metric = class->name && has_word(class->name, of_events);
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++) {
        const struct member *member = &class->scopes[SCOPE_PAYLOAD]->members[i];
        const struct spur_type *type = member->type;
        bool is_integer = (type->kind == SPUR_KIND_UNSIGNED || type->kind == SPUR_KIND_SIGNED) &&
                          type->base == 10 && !type->labels && type->flavor == FLAVOR_PLAIN;
        bool takes_integers = member->name[0] != '_' && !has_word(member->name, of_identifiers) &&
                              (is_metric || has_word(member->name, of_fields));
        if (type->kind == SPUR_KIND_FLOAT || type->flavor == FLAVOR_ANY ||
            (is_integer && takes_integers))
            plan->counters[plan->counter_count++] = (struct counter_field){i, takes_integers};
    }
}

static void find_owner(struct plan *plan, const struct event_class *class)
{
    for (enum owner_part part = 0; part < OWNER_CPU; part++) {
        struct place place = place_of_owner(class, part);
        uint32_t first = place.in_packet ? 0 : scope_size(class, SCOPE_PACKET_CONTEXT);
        plan->owner[part] = place.type ? (int32_t)(first + place.index) : ABSENT;
    }
}

/* What the track tells needs no repeating. */
static bool is_told_by_track(const struct plan *plan, const struct member *member, int32_t position)
{
    if (position == plan->owner[OWNER_THREAD_NAME])
        return plan->owner[OWNER_THREAD] != ABSENT;
    bool is_owner = position == plan->owner[OWNER_PROCESS] ||
                    position == plan->owner[OWNER_THREAD] ||
                    position == plan->owner[OWNER_SUBSTREAM];
    return is_owner &&
           (member->type->kind == SPUR_KIND_UNSIGNED || member->type->kind == SPUR_KIND_SIGNED);
}

/* Returns the end of the members, or NULL without memory. */
static struct member *list_arguments(struct plan *plan, const struct event_class *class,
                                     const struct spur_type *context, struct member *next,
                                     struct arena *arena)
{
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++) {
        plan->positions[plan->position_count++] = plan->first_field + i;
        *next++ = class->scopes[SCOPE_PAYLOAD]->members[i];
    }
    for (uint32_t i = 0; i < context->member_count; i++) {
        const struct member *member = &context->members[i];
        if (is_told_by_track(plan, member, (int32_t)i))
            continue;
        plan->positions[plan->position_count++] = i;
        *next =
            (struct member){arena_printf(arena, CONTEXT_PREFIX "%s", member->name), member->type};
        if (!next++->name)
            return NULL;
    }
    if (class->message_end) {
        plan->positions[plan->position_count++] =
            scope_size(class, SCOPE_PACKET_CONTEXT) + class->message_end - 1;
        *next++ = (struct member){MESSAGE_ARGUMENT, &plain_types[SPUR_KIND_STRING]};
    }
    if (class->level != NO_LEVEL) {
        *next = (struct member){LEVEL_ARGUMENT, &plain_types[SPUR_KIND_UNSIGNED]};
        plan->constants[plan->constant_count++] = (struct spur_value){
            SPUR_KIND_UNSIGNED, 0, next++->type, {.u64 = (uint64_t)syslog_level(class)}};
    }
    const char *source = annotations_place(&class->annotations, arena);
    /* The copy may be read past its end. */
    if (source && (source = arena_string(arena, source, strlen(source)))) {
        *next = (struct member){SOURCE_ARGUMENT, &plain_types[SPUR_KIND_STRING]};
        plan->constants[plan->constant_count++] = (struct spur_value){
            SPUR_KIND_STRING, (uint32_t)strlen(source), next++->type, {.text = source}};
    }
    return next;
}

const void *entries_compile_plan(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct timeline *timeline = context;
    const struct export_request *request = timeline->request;
    const struct spur_type *contexts = class_join_contexts(class, arena);
    struct plan *plan = ARENA_NEW(arena, struct plan);
    if (!contexts || !plan)
        return NULL;
    plan->first_field = contexts->member_count;
    size_t room = plan->first_field + scope_size(class, SCOPE_PAYLOAD) + 3;
    struct member *members = ARENA_ARRAY(arena, struct member, room), *end;
    plan->positions = ARENA_ARRAY(arena, uint32_t, room);
    plan->counters = ARENA_ARRAY(arena, struct counter_field, room);
    find_owner(plan, class);
    if (!members || !plan->positions || !plan->counters ||
        !(end = list_arguments(plan, class, contexts, members, arena)))
        return NULL;
    if (class->duration_end)
        plan->kind = MARK_SLICE;
    else if (request->spans && (plan->span_name = request->name_span(request->spans, class, arena)))
        plan->kind = MARK_UNENDED;
    find_counters(plan, class);
    plan->arguments =
        timeline->style->compile_arguments(timeline, members, (uint32_t)(end - members), arena);
    return plan->arguments ? plan : NULL;
}

static ALWAYS_INLINE int64_t owner_at(const struct spur_value *values, int32_t position)
{
    if (position == ABSENT)
        return NO_ROW_OWNER;
    const struct spur_value *value = &values[position];
    return LIKELY(value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED)
               ? value->as.i64
               : owner_number(value_chosen(value), NO_ROW_OWNER);
}

static char *put_counts(char *out, struct entry *entry, const struct plan *plan,
                        const struct spur_value *fields)
{
    for (uint32_t i = 0; i < plan->counter_count && entry->count_count < MOST_COUNTERS_AN_EVENT;
         i++) {
        struct count count = {plan->counters[i].field, fields[plan->counters[i].field]};
        bool is_integer =
            count.value.kind == SPUR_KIND_UNSIGNED || count.value.kind == SPUR_KIND_SIGNED;
        if (is_integer ? plan->counters[i].takes_integers
                       : count.value.kind == SPUR_KIND_FLOAT && isfinite(count.value.as.f64)) {
            out = mempcpy(out, &count, sizeof count);
            entry->count_count++;
        }
    }
    return out;
}

static bool put_entry(struct entry_printer *printer, struct buffer *page, const struct event *event,
                      const struct plan *plan)
{
    const struct event_class *class = event->class;
    const struct spur_value *values = printer->decoding.values;
    size_t start = page->size, span_name_size = plan->span_name ? strlen(plan->span_name) + 1 : 0;
    size_t room = sizeof(struct entry) + MOST_COUNTERS_AN_EVENT * sizeof(struct count) +
                  LONGEST_THREAD_NAME + span_name_size;
    if (UNLIKELY(page->capacity - start < room) && !buffer_reserve(page, room))
        return false;
    struct entry *entry = (struct entry *)(page->data + start);
    *entry = (struct entry){class,
                            {event->packet->stream, owner_at(values, plan->owner[OWNER_PROCESS]),
                             owner_at(values, plan->owner[OWNER_THREAD]),
                             owner_at(values, plan->owner[OWNER_SUBSTREAM])},
                            event->time_ns,
                            .span_name_size = (uint32_t)span_name_size,
                            .kind = (uint8_t)plan->kind};
    if (class->duration_end)
        entry->duration_ns =
            values[scope_size(class, SCOPE_PACKET_CONTEXT) + class->duration_end - 1].as.u64;
    char *out = put_counts((char *)(entry + 1), entry, plan, values + plan->first_field);
    int32_t name_at = plan->owner[OWNER_THREAD_NAME];
    if (name_at != ABSENT && values[name_at].kind == SPUR_KIND_STRING && values[name_at].count) {
        entry->thread_name_size = (uint8_t)MIN(values[name_at].count, LONGEST_THREAD_NAME);
        out = put_literal(out, (struct literal){values[name_at].as.text, entry->thread_name_size});
    }
    if (span_name_size)
        out = mempcpy(out, plan->span_name, span_name_size);
    size_t arguments_start = page->size = (size_t)(out - page->data);

    while (UNLIKELY(printer->values.capacity < plan->position_count + COUNT_OF(plan->constants)))
        if (!vector_grow(&printer->values.items, &printer->values.capacity, sizeof(void *)))
            return false;
    const struct spur_value **arguments = printer->values.items;
    for (uint32_t i = 0; i < plan->position_count; i++)
        arguments[i] = &values[plan->positions[i]];
    for (size_t i = 0; i < COUNT_OF(plan->constants); i++)
        arguments[plan->position_count + i] = &plan->constants[i];
    printer->timeline->style->put_arguments(page, plan->arguments, arguments);

    if (UNLIKELY(page->capacity - page->size < READ_SLACK_BYTES) &&
        !buffer_reserve(page, READ_SLACK_BYTES))
        return false;
    entry = (struct entry *)(page->data + start);
    entry->arguments_size = (uint32_t)(page->size - arguments_start);
    page->size += -page->size % _Alignof(struct entry);
    entry->size_bytes = (uint32_t)(page->size - start);
    return !page->failed;
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *page,
                        struct notices *faults)
{
    struct entry_printer *printer = (struct entry_printer *)base;
    struct spur_error error;
    arena_reset(&printer->own_arena);
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        const struct plan *plan =
            class_cache_get(&printer->timeline->plans, event->class, &printer->own_arena);
        if (UNLIKELY(!plan))
            return false;
        if (UNLIKELY(!decoding_run_whole(&printer->decoding, event, &error)))
            notices_add_error(faults, &error);
        else if (!put_entry(printer, page, event, plan))
            return false;
    }
    return true;
}

static void close_printer(struct printer *base)
{
    struct entry_printer *printer = (struct entry_printer *)base;
    VECTOR_FREE(&printer->values);
    arena_free(&printer->own_arena);
    decoding_free(&printer->decoding);
    free(printer);
}

struct printer *entries_open_printer(struct exporter *timeline)
{
    struct entry_printer *printer = calloc(1, sizeof *printer);
    if (printer)
        *printer = (struct entry_printer){{print_slice, close_printer},
                                          .timeline = (struct timeline *)timeline};
    return (struct printer *)printer;
}
