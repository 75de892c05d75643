/* Gives events of other formats the items that MODMED asks for. */
#include "formats/modmed/writer.h"
#include "model/coverage.h"
#include "model/decoding.h"
#include "model/message.h"

enum {
    NO_POSITION = -1
};

/* The context fields, or else entries of the environment, that fill a reserved item. */
static const struct {
    enum item_role role;
    const char *names[2];
} identifiers[] = {
    {ITEM_COMPUTER_ID, {"hostname", "host"}}, {ITEM_PROCESS_ID, {"vpid", "pid"}},
    {ITEM_THREAD_ID, {"vtid", "tid"}},        {ITEM_USER_ID, {"vuid", "uid"}},
    {ITEM_GROUP_ID, {"vgid", "gid"}},         {ITEM_COUNT, {"hit_count", "_count"}},
};

/* LTTng's tracelog has its source location among its fields. */
static const struct {
    enum item_role role;
    const char *name;
} locations[] = {{ITEM_FUNCTION, "func"}, {ITEM_PATH, "file"}, {ITEM_LINE, "line"}};

/* What the events of a class share. */
struct plan {
    struct spur_value formats[PHASE_END + 1];
    struct spur_value category;
    struct spur_value arg_names;
    struct item *context; /* with no values */
    uint32_t context_count;
    uint32_t context_roles; /* a bit for each */
    int64_t identifier_positions[COUNT_OF(identifiers)];
    struct spur_value identifier_defaults[COUNT_OF(identifiers)];
    int64_t location_positions[COUNT_OF(locations)];
    struct spur_value location_defaults[COUNT_OF(locations)];
    struct spur_value id;
};

struct foreign {
    struct arena arena;
    struct buffer text;
    struct namesakes namesakes;
    const struct plan *plans[]; /* by class index */
};

static bool prepare(struct modmed_writer *w)
{
    if (!w->foreign)
        w->foreign = calloc(1, sizeof *w->foreign +
                                   w->request->class_index_count * sizeof *w->foreign->plans);
    return writer_needs(w, w->foreign);
}

void foreign_free(struct foreign *foreign)
{
    if (!foreign)
        return;
    arena_free(&foreign->arena);
    buffer_free(&foreign->text);
    free(foreign->namesakes.first);
    free(foreign);
}

static struct spur_value keep_text(struct modmed_writer *w, const char *text, size_t size,
                                   struct arena *arena)
{
    const char *copy = arena_string(arena, text, size);
    return writer_needs(w, copy && !w->foreign->text.failed) ? text_value(copy, size)
                                                             : plain_value(SPUR_KIND_NULL);
}

static const char *proper_name(struct modmed_writer *w, const char *name, struct arena *arena)
{
    if (LIKELY(is_proper_name(name, strlen(name))))
        return name;
    WRITER_WARN(w, "in names, characters other than letters and digits became _");
    bool lacks_start = !*name || (*name >= '0' && *name <= '9');
    char *copy = arena_printf(arena, "%s%s", lacks_start ? "n" : "", name);
    if (!writer_needs(w, copy))
        return "";
    for (char *at = copy; *at; at++)
        if (!is_proper_name((const char[]){'_', *at}, 2))
            *at = '_';
    return copy;
}

/* Names that differ only in case, or only in what proper_name replaced, would be read as one. */
static void name_items(struct modmed_writer *w, struct item *items, const struct spur_type *type,
                       struct arena *arena)
{
    struct namesakes *namesakes = &w->foreign->namesakes;
    const struct member *members = type->members;
    for (uint32_t i = 0; i < type->member_count; i++)
        items[i] = item_named(proper_name(w, members[i].name, arena), plain_value(SPUR_KIND_NULL));
    if (!writer_needs(w, namesakes_find(namesakes, items, type->member_count)))
        return;
    for (uint32_t i = 0; namesakes->has_repeats && i < type->member_count; i++) {
        if (strcmp(members[i].name, members[namesakes->first[i]].name) == 0)
            continue;
        WRITER_WARN(w, "names that would be read as one got their position added");
        const char *name = arena_printf(arena, "%s_%u", items[i].name, i);
        if (writer_needs(w, name))
            items[i] = item_named(name, items[i].value);
    }
}

static struct spur_value convert(struct modmed_writer *w, const struct spur_value *value);

static struct spur_value convert_structure(struct modmed_writer *w, const struct spur_value *value)
{
    struct spur_value record = plain_value(SPUR_KIND_NULL);
    struct item *items = arena_take(&w->arena, value->count * sizeof *items);
    if (!writer_needs(w, items))
        return record;
    name_items(w, items, value->type, &w->arena);
    for (uint32_t i = 0; i < value->count; i++)
        items[i].value = convert(w, &value->as.items[i]);
    writer_needs(w, record_of_items(&record, items, value->count, &w->arena));
    return record;
}

/* As JSON Lines shows it. */
static struct spur_value convert_labelled(struct modmed_writer *w, const struct spur_value *value,
                                          struct spur_value number)
{
    const struct labels *labels = value->type->labels;
    if (!w->has_told_of_labels)
        WRITER_WARN(w, "each enumeration became a record of its value and its labels");
    w->has_told_of_labels = true;
    uint32_t count = 0, first = value_find_label(value, 0);
    for (uint32_t i = first; i < labels->count; i = value_find_label(value, i + 1))
        count++;
    struct spur_value *names = arena_take(&w->arena, count * sizeof *names), *next = names;
    if (!writer_needs(w, names))
        return number;
    for (uint32_t i = first; i < labels->count; i = value_find_label(value, i + 1))
        *next++ = writer_copy_text(w, labels->items[i].name, strlen(labels->items[i].name));
    const struct item items[] = {item_named("value", number),
                                 item_named("labels", sequence_value(names, count))};
    writer_needs(w, record_of_items(&number, items, COUNT_OF(items), &w->arena));
    return number;
}

static struct spur_value convert_all(struct modmed_writer *w, const struct spur_value *values,
                                     uint32_t count)
{
    struct spur_value *elements = arena_take(&w->arena, count * sizeof *elements);
    if (!writer_needs(w, elements))
        return sequence_value(values, 0);
    for (uint32_t i = 0; i < count; i++)
        elements[i] = convert(w, &values[i]);
    return sequence_value(elements, count);
}

/* The result has no variants and no labels, and only the types that the reader would give it. */
static struct spur_value convert(struct modmed_writer *w, const struct spur_value *value)
{
    if (value->kind == SPUR_KIND_VARIANT)
        return convert(w, value->as.items);
    if (value->kind == SPUR_KIND_STRUCT)
        return convert_structure(w, value);
    if (value->kind == SPUR_KIND_ARRAY)
        return convert_all(w, value->as.items, value->count);
    if (value->kind == SPUR_KIND_NULL)
        return plain_value(SPUR_KIND_NULL);
    struct spur_value plain = *value;
    if (plain.kind == SPUR_KIND_SIGNED && plain.as.i64 >= 0)
        plain.kind = SPUR_KIND_UNSIGNED;
    plain.type = plain.kind == SPUR_KIND_FLOAT && type_is_single(value->type)
                     ? &single_float_type
                     : &plain_types[plain.kind];
    plain.count = plain.kind < SPUR_KIND_STRING ? 0 : plain.count;
    return value->type->labels ? convert_labelled(w, value, plain) : plain;
}

static struct spur_value type_name_of(const struct spur_value *value)
{
    /* Padded, since text is read a word at a time. */
    static const char names[SPUR_KIND_ARRAY + 1][32] = {
        [SPUR_KIND_NULL] = "_Null",        [SPUR_KIND_BOOL] = "_Boolean",
        [SPUR_KIND_UNSIGNED] = "_Integer", [SPUR_KIND_SIGNED] = "_Integer",
        [SPUR_KIND_FLOAT] = "_Decimal",    [SPUR_KIND_STRING] = "_Text",
        [SPUR_KIND_BLOB] = "_Bytes",       [SPUR_KIND_WIDE_INTEGER] = "_Integer",
        [SPUR_KIND_STRUCT] = "_Record",    [SPUR_KIND_ARRAY] = "_Sequence",
    };
    return text_value(names[value->kind], strlen(names[value->kind]));
}

static int64_t position_of(const struct spur_type *type, const char *name)
{
    for (uint32_t i = 0; i < type->member_count; i++)
        if (strcmp(type->members[i].name, name) == 0)
            return i;
    return NO_POSITION;
}

static void plan_formats(struct modmed_writer *w, const struct event_class *class,
                         struct plan *plan, struct arena *arena)
{
    static const char *const tags[] = {"", "#Start ", "#Stop "};
    const char *name = arena_string(arena, class->name ? class->name : "", span_name_size(class));
    if (!writer_needs(w, name))
        return;
    const char *colon = strchr(name, ':');
    struct buffer *text = &w->foreign->text;
    /* A name with conversions was a format string before, and must not grow with each trip. */
    bool is_format = class->message_end || writer_as_modmed(class->trace) ||
                     message_count_values(name, strlen(name));
    const char *format = class->annotations.format;
    for (size_t phase = 0; phase < COUNT_OF(tags); phase++) {
        text->size = 0;
        buffer_puts(text, tags[phase]);
        for (const char *at = format ? format : name; *at; at++)
            buffer_append(text, *at == '%' ? "%%" : at,
                          *at == '%' && !is_format && !format ? 2 : 1);
        for (uint32_t i = 0; !is_format && !format && i < plan->arg_names.count; i++)
            buffer_printf(text, " %s=%%s", plan->arg_names.as.items[i].as.text);
        plan->formats[phase] = keep_text(w, text->data, text->size, arena);
    }
    plan->formats[PHASE_WHOLE] = plan->formats[class->annotations.phase];
    bool has_provider = colon && colon > name && strcspn(name, " %") > (size_t)(colon - name) &&
                        colon[1] && colon[1] != ' ';
    plan->category = has_provider ? keep_text(w, name, (size_t)(colon - name), arena)
                                  : plain_value(SPUR_KIND_NULL);
}

/* A tracepoint is known by its place in the source, which lasts from one run to the next. */
static void plan_source(struct modmed_writer *w, const struct annotations *source,
                        struct plan *plan, struct arena *arena)
{
    const struct spur_value absent = plain_value(SPUR_KIND_NULL);
    struct spur_value line = plain_value(SPUR_KIND_UNSIGNED);
    line.as.u64 = source->line;
    for (size_t i = 0; i < COUNT_OF(locations); i++) {
        const char *text = locations[i].role == ITEM_FUNCTION ? source->function : source->file;
        if (locations[i].role == ITEM_LINE)
            plan->location_defaults[i] = source->line ? line : absent;
        else
            plan->location_defaults[i] = text ? keep_text(w, text, strlen(text), arena) : absent;
    }
    const char *id = source->file && source->line
                         ? arena_printf(arena, "%s:%u", source->file, source->line)
                         : "";
    plan->id = writer_needs(w, id) && *id ? text_value(id, strlen(id)) : absent;
}

static bool plan_fields(struct modmed_writer *w, const struct event_class *class, struct plan *plan,
                        struct arena *arena)
{
    static const char tracelog[] = "lttng_ust_tracelog:";
    const struct spur_type *payload = class->scopes[SCOPE_PAYLOAD];
    payload = payload ? payload : &plain_types[SPUR_KIND_STRUCT];
    struct item *items = ARENA_ARRAY(&w->arena, struct item, payload->member_count);
    struct spur_value *names = ARENA_ARRAY(arena, struct spur_value, payload->member_count);
    if (!items || !names)
        return false;
    name_items(w, items, payload, arena);
    for (uint32_t i = 0; i < payload->member_count; i++)
        names[i] = keep_text(w, items[i].name, items[i].name_size, arena);
    plan->arg_names = sequence_value(names, payload->member_count);
    bool is_log = class->name && strncmp(class->name, tracelog, sizeof tracelog - 1) == 0;
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        plan->location_positions[i] =
            is_log ? position_of(payload, locations[i].name) : NO_POSITION;
    return !w->lacks_memory;
}

static bool plan_context(struct modmed_writer *w, const struct event_class *class,
                         struct plan *plan, struct arena *arena)
{
    const struct spur_type *context = class_join_contexts(class, arena);
    if (!context || !(plan->context = ARENA_ARRAY(arena, struct item, context->member_count)))
        return false;
    plan->context_count = context->member_count;
    name_items(w, plan->context, context, arena);
    for (struct item *item = plan->context; item < plan->context + plan->context_count; item++) {
        if (item->role < ANNEX_SIZE || item->role == ITEM_OTHER_DATA) {
            WRITER_WARN(w, "context with a reserved name got \"context\" before it");
            const char *name = arena_printf(arena, "context%s", item->name);
            if (!name)
                return false;
            *item = item_named(name, item->value);
        }
        plan->context_roles |= 1u << item->role;
    }
    for (size_t i = 0; i < COUNT_OF(identifiers); i++) {
        const char *const *names = identifiers[i].names;
        int64_t position = position_of(context, names[0]);
        const struct environment_entry *entry =
            environment_find(&class->trace->environment, names[0]);
        plan->identifier_positions[i] =
            position == NO_POSITION ? position_of(context, names[1]) : position;
        plan->identifier_defaults[i] = entry ? keep_text(w, entry->text, strlen(entry->text), arena)
                                             : plain_value(SPUR_KIND_NULL);
    }
    return true;
}

static const struct plan *find_plan(struct modmed_writer *w, const struct event_class *class)
{
    const struct plan **slot = &w->foreign->plans[class->index];
    if (LIKELY(*slot))
        return *slot;
    bool is_own = class->index == OWN_CLASS_INDEX;
    struct arena *arena = is_own ? &w->arena : &w->foreign->arena;
    struct plan *plan = ARENA_NEW(arena, struct plan);
    if (!plan || !plan_fields(w, class, plan, arena) || !plan_context(w, class, plan, arena))
        return NULL;
    plan_formats(w, class, plan, arena);
    plan_source(w, &class->annotations, plan, arena);
    if (!class->trace->is_formless)
        WRITER_WARN(w, "the schema was left out: sizes, display bases, unused labels, names of "
                       "variants' options, URIs and clock ticks");
    if (class->level > SYSLOG_DEBUG && class->level < HIGHEST_LEVEL)
        WRITER_WARN(w, "the shades of the debug level became 7");
    return is_own ? plan : (*slot = plan);
}

/* Unless the context has that item already. */
static void add_reserved(struct modmed_writer *w, const struct plan *plan, enum item_role role,
                         struct spur_value value)
{
    if (plan->context_roles >> role & 1 || value.kind >= SPUR_KIND_STRUCT)
        return;
    if (role != ITEM_LINE && role != ITEM_COUNT && value.kind != SPUR_KIND_STRING &&
        value.kind != SPUR_KIND_NULL) {
        struct buffer *text = &w->foreign->text;
        text->size = 0;
        value_put_text(text, &value);
        value = keep_text(w, text->data, text->size, &w->arena);
    }
    writer_add(w, role, value);
}

static void add_context(struct modmed_writer *w, const struct plan *plan,
                        const struct record *record)
{
    uint32_t packet_count = scope_size(record->class, SCOPE_PACKET_CONTEXT);
    struct spur_value *values = arena_take(&w->arena, plan->context_count * sizeof *values);
    if (!writer_needs(w, values))
        return;
    for (uint32_t i = 0; i < plan->context_count; i++)
        values[i] = convert(w, i < packet_count ? &record->packet_context[i]
                                                : &record->frame[i - packet_count]);
    for (size_t i = 0; i < COUNT_OF(identifiers); i++) {
        int64_t position = plan->identifier_positions[i];
        add_reserved(w, plan, identifiers[i].role,
                     position == NO_POSITION ? plan->identifier_defaults[i] : values[position]);
    }
    for (uint32_t i = 0; i < plan->context_count; i++) {
        struct item item = plan->context[i];
        item.value = values[i];
        writer_needs(w, item.value.kind == SPUR_KIND_NULL || VECTOR_PUSH(&w->items, item));
    }
}

void foreign_add_event(struct modmed_writer *w, const struct record *record)
{
    const struct event_class *class = record->class;
    const struct plan *plan = prepare(w) ? find_plan(w, class) : NULL;
    if (!writer_needs(w, plan) || w->lacks_memory)
        return;
    uint32_t count = plan->arg_names.count;
    struct spur_value args = convert_all(w, frame_payload(class, record->frame), count);
    struct spur_value *types = arena_take(&w->arena, count * sizeof *types);
    if (!writer_needs(w, types && args.count == count))
        return;
    for (uint32_t i = 0; i < count; i++)
        types[i] = type_name_of(&args.as.items[i]);
    struct spur_value severity = plain_value(SPUR_KIND_UNSIGNED);
    severity.as.i64 = syslog_level(class);
    if (class->level != NO_LEVEL)
        writer_add(w, ITEM_SEVERITY, severity);
    add_reserved(w, plan, ITEM_CATEGORY, plan->category);
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        add_reserved(w, plan, locations[i].role,
                     plan->location_positions[i] == NO_POSITION
                         ? plan->location_defaults[i]
                         : args.as.items[plan->location_positions[i]]);
    add_reserved(w, plan, ITEM_ID, plan->id);
    add_context(w, plan, record);
    writer_add(w, ITEM_FORMAT, plan->formats[record->phase]);
    if (class->message_end && !class->annotations.format)
        writer_add(w, ITEM_MESSAGE, convert(w, frame_extra(record->frame, class->message_end)));
    if (count) {
        writer_add(w, ITEM_ARG_NAMES, plan->arg_names);
        writer_add(w, ITEM_ARG_TYPES, sequence_value(types, count));
    }
    writer_add(w, ITEM_ARGS, args);
}

void foreign_add_environment(struct modmed_writer *w, const struct trace *trace,
                             item_list *side_items)
{
    for (size_t i = 0; i < trace->environment.count; i++) {
        const struct environment_entry *entry = &trace->environment.entries[i];
        uint8_t wide[WIDE_INTEGER_ROOM];
        struct spur_value number;
        struct item item = item_named(proper_name(w, entry->name, &w->arena),
                                      writer_copy_text(w, entry->text, strlen(entry->text)));
        if (entry->is_integer &&
            spells_number(item.value.as.text, item.value.count, &number, wide) &&
            number.kind != SPUR_KIND_WIDE_INTEGER)
            item.value = number;
        if (item.role == ITEM_EVENTS)
            item = item_named("environment_events", item.value);
        writer_needs(w, VECTOR_PUSH(side_items, item));
    }
    if (trace->has_switches)
        writer_needs(
            w, VECTOR_PUSH(side_items, item_named(SWITCHES_ENTRY, writer_copy_text(w, "yes", 3))));
    struct spur_value command = plain_value(SPUR_KIND_SIGNED);
    if ((command.as.i64 = coverage_command(trace)))
        writer_needs(w, VECTOR_PUSH(side_items, item_named(FOLLOWED_ENTRY, command)));
}
