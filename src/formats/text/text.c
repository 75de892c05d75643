/* The line around the values: trace, name and scopes. */
#include "formats/text/text.h"

#include <inttypes.h>

#include "formats/text/cell_form.h"
#include "formats/text/stamp.h"
#include "model/decoding.h"
#include "model/formless.h"
#include "model/packet_texts.h"
#include "model/place.h"
#include "symbols/modules.h"

enum {
    MOST_CELL_FORMS = 1024, /* they are large, and many more would not stay in a cache anyway */
    USUAL_KNOWN_CONTEXT = 80,
    LONGEST_KNOWN_CONTEXT = 1024,
};

struct line {
    struct literal prefix; /* from after the delta to the first scope */
    size_t room;           /* for the stamp, the prefix, a known context and the body */
    struct form packet_context;
    struct form body;
    const struct cell_form *cells; /* or NULL */
    /* With --debug-info. The values then have one more, after those of the common context. */
    bool has_debug_info;
    uint32_t address_index, process_index;
};

static const struct member debug_members[] = {{"bin", &plain_types[SPUR_KIND_STRING]},
                                              {"func", &plain_types[SPUR_KIND_STRING]},
                                              {"src", &plain_types[SPUR_KIND_STRING]}};
static const struct spur_type debug_type = {
    .kind = SPUR_KIND_STRUCT, .member_count = COUNT_OF(debug_members), .members = debug_members};

/* Where the slice's output has the text of a packet's context and of an event's common context. */
struct known_context {
    const struct packet *packet;
    uint64_t packed_key;
    const uint8_t *bytes;
    size_t text_at, text_size;
};

struct text_printer {
    struct printer printer;
    struct print_options options;
    struct stamp_writer stamps;
    struct arena arena;
    struct arena own_arena;   /* for a class that only one event has */
    struct arena *line_arena; /* one of the two */
    struct line **lines;      /* by class, compiled on first use */
    size_t cell_form_count;
    struct decoding decoding;
    struct packet_texts packets;
    struct known_context contexts[1 << PACKET_TEXT_BITS];
};

static const char *const level_names[HIGHEST_LEVEL + 1] = {
    "EMERG",        "ALERT",      "CRIT",           "ERR",           "WARNING",
    "NOTICE",       "INFO",       "DEBUG_SYSTEM",   "DEBUG_PROGRAM", "DEBUG_PROCESS",
    "DEBUG_MODULE", "DEBUG_UNIT", "DEBUG_FUNCTION", "DEBUG_LINE",    "DEBUG",
};

static const char *const scope_names[SCOPE_COUNT] = {
    "stream.packet.context", "stream.event.context", "event.context", "event.fields"};

static struct form_builder new_builder(struct text_printer *printer)
{
    return (struct form_builder){
        .arena = printer->line_arena,
        .color = printer->options.color,
        .quoting = printer->options.on_terminal ? QUOTE_TERMINAL : QUOTE_C,
    };
}

struct prefix {
    struct form_builder builder;
    const struct print_options *options;
    bool has_field;
};

/* Starts one of the fields before the name, if it is asked for and has a value. */
static bool start_field(struct prefix *prefix, unsigned field, const char *name, bool has_value)
{
    if (!(prefix->options->fields & field) || !has_value)
        return false;
    if (prefix->options->names & NAMES_HEADER)
        form_add_label(&prefix->builder, name);
    else if (prefix->has_field)
        buffer_puts(&prefix->builder.pending, ":");
    prefix->has_field = true;
    return true;
}

static void add_field(struct prefix *prefix, unsigned field, const char *name, const char *open,
                      const char *text, const char *close)
{
    if (!start_field(prefix, field, name, text != NULL))
        return;
    struct buffer *out = &prefix->builder.pending;
    buffer_puts(out, open);
    form_add_bare(&prefix->builder, text);
    buffer_puts(out, close);
    if (prefix->options->names & NAMES_HEADER)
        buffer_puts(out, ", ");
}

static struct literal make_prefix(struct text_printer *printer, const struct event_class *class)
{
    struct prefix prefix = {new_builder(printer), &printer->options, false};
    struct buffer *out = &prefix.builder.pending;
    const struct environment *environment = &class->trace->environment;
    bool has_names = printer->options.names & NAMES_HEADER;

    /* Babeltrace puts no colon after the trace, but two commas. Scripts may count on either. */
    add_field(&prefix, FIELDS_TRACE, "trace", "", class->trace->title, has_names ? ", " : "");
    prefix.has_field = false;
    add_field(&prefix, FIELDS_HOSTNAME, "trace:hostname", "",
              environment_text(environment, "hostname", false), "");
    add_field(&prefix, FIELDS_DOMAIN, "trace:domain", "",
              environment_text(environment, "domain", false), "");
    add_field(&prefix, FIELDS_PROCNAME, "trace:procname", "",
              environment_text(environment, "procname", false), "");
    add_field(&prefix, FIELDS_VPID, "trace:vpid", "(", environment_text(environment, "vpid", true),
              ")");
    char number[NUMBER_ROOM];
    *PUT(put_signed(PUT(number, " ("), class->level), ")") = '\0';
    add_field(&prefix, FIELDS_LOGLEVEL, "loglevel", "TRACE_",
              class->level == NO_LEVEL ? NULL : level_names[class->level], number);
    add_field(&prefix, FIELDS_EMF, "model.emf.uri", "", class->emf_uri, "");

    if (has_names)
        form_add_label(&prefix.builder, "name");
    else if (prefix.has_field)
        buffer_puts(out, " ");
    form_add_text(&prefix.builder, class->name ? COLOR_BRIGHT(35) : COLOR_BRIGHT(31),
                  class->name ? class->name : "<unknown>");
    buffer_puts(out, has_names ? ", " : ": ");
    struct literal literal = literal_take(out, printer->line_arena);
    buffer_free(out);
    return literal;
}

static void add_scope(struct form_builder *builder, const struct print_options *options,
                      const struct event_class *class, enum scope scope, uint32_t first)
{
    if (options->names & NAMES_SCOPE)
        form_add_label(builder, scope_names[scope]);
    builder->has_names = options->names & (scope == SCOPE_PAYLOAD ? NAMES_PAYLOAD : NAMES_CONTEXT);
    form_add_members(builder, class->scopes[scope], first);
}

/* Returns the class as it is to be printed. NULL without memory. */
static const struct event_class *add_debug_info(const struct event_class *class, struct line *line,
                                                struct arena *arena)
{
    struct place address = place_of_name(class, 1 << SCOPE_COMMON_CONTEXT, "ip", 0),
                 process = place_of_name(class, 1 << SCOPE_COMMON_CONTEXT, "vpid", 0);
    if (!address.type || !process.type)
        return class;
    uint32_t count = scope_size(class, SCOPE_COMMON_CONTEXT);
    struct event_class *copy = arena_copy(arena, class, sizeof *class);
    struct spur_type *context =
        arena_copy(arena, class->scopes[SCOPE_COMMON_CONTEXT], sizeof *context);
    struct member *members = ARENA_ARRAY(arena, struct member, count + 1);
    if (!copy || !context || !members)
        return NULL;
    context->members = memcpy(members, context->members, count * sizeof *members);
    members[context->member_count++] = (struct member){"debug_info", &debug_type};
    copy->scopes[SCOPE_COMMON_CONTEXT] = context;
    copy->frame_size += 1 + COUNT_OF(debug_members);
    copy->duration_end += copy->duration_end != 0;
    copy->message_end += copy->message_end != 0;
    *line = (struct line){
        .has_debug_info = true, .address_index = address.index, .process_index = process.index};
    return copy;
}

static NOINLINE bool fill_debug_info(const struct line *line, const struct event *event,
                                     struct spur_value *values)
{
    const struct event_class *class = event->class;
    struct process_address at = {owner_number(&values[line->process_index], 0), event->time_ns,
                                 (uint64_t)owner_number(&values[line->address_index], 0)};
    const char *const *texts = class->trace->modules
                                   ? module_map_describe(class->trace->modules, at)
                                   : (const char *const[]){"", "", ""};
    uint32_t count = scope_size(class, SCOPE_COMMON_CONTEXT);
    struct spur_value *items = values + class->frame_size + 1;
    memmove(values + count + 1, values + count, (class->frame_size - count) * sizeof *values);
    values[count] = (struct spur_value){.kind = SPUR_KIND_STRUCT,
                                        .type = &debug_type,
                                        .count = COUNT_OF(debug_members),
                                        .as.items = items};
    for (size_t i = 0; texts && i < COUNT_OF(debug_members); i++) {
        items[i] = plain_value(SPUR_KIND_STRING);
        items[i].count = (uint32_t)strlen(items[i].as.text = *texts[i] ? texts[i] : empty_text);
    }
    return texts;
}

static COLD const struct line *compile_line(struct text_printer *printer,
                                            const struct event_class *class)
{
    bool is_own = class->index == OWN_CLASS_INDEX;
    printer->line_arena = is_own ? &printer->own_arena : &printer->arena;
    arena_reset(&printer->own_arena);
    struct line *line = ARENA_NEW(printer->line_arena, struct line);
    if (!line ||
        (printer->options.debug_info &&
         !(class = add_debug_info(class, line, printer->line_arena))) ||
        !decoding_reserve(&printer->decoding, class->frame_size))
        return NULL;
    line->prefix = make_prefix(printer, class);
    struct form_builder builder = new_builder(printer);
    bool follows = class->scopes[SCOPE_PACKET_CONTEXT];
    if (class->duration_end) {
        static const struct member member = {"duration", &plain_types[SPUR_KIND_UNSIGNED]};
        static const struct spur_type duration = {
            .kind = SPUR_KIND_STRUCT, .member_count = 1, .members = &member};
        buffer_puts(&builder.pending, follows ? ", " : "");
        builder.has_names = printer->options.names & NAMES_CONTEXT;
        form_add_members(&builder, &duration, class->duration_end - 1);
        follows = true;
    }
    uint32_t first = 0;
    for (enum scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++) {
        if (!class->scopes[scope])
            continue;
        buffer_puts(&builder.pending, follows ? ", " : "");
        if (scope == SCOPE_PAYLOAD && class->message_end && !printer->options.no_messages)
            form_add_value(&builder, &plain_types[SPUR_KIND_STRING], class->message_end - 1);
        else
            add_scope(&builder, &printer->options, class, scope, first);
        first += scope_size(class, scope);
        follows = true;
    }
    buffer_puts(&builder.pending, "\n");
    if (!form_finish(&builder, &line->body) || !line->prefix.text ||
        (!line->has_debug_info && !is_own && printer->cell_form_count++ < MOST_CELL_FORMS &&
         !cell_form_compile(&line->cells, &line->body, class, printer->line_arena)))
        return NULL;
    line->room = STAMP_ROOM + line->prefix.size + LONGEST_KNOWN_CONTEXT + line->body.room;
    builder = new_builder(printer);
    if (class->scopes[SCOPE_PACKET_CONTEXT])
        add_scope(&builder, &printer->options, class, SCOPE_PACKET_CONTEXT, 0);
    if (!form_finish(&builder, &line->packet_context))
        return NULL;
    return is_own ? line : (printer->lines[class->index] = line);
}

static NOINLINE const struct literal *
print_packet(struct packet_texts *texts, const struct line *line, const struct packet *packet)
{
    char *out = output_start(&texts->draft);
    return packet_texts_keep(
        texts, packet, form_print(&texts->draft, out, &line->packet_context, packet->context));
}

static ALWAYS_INLINE char *put_start(struct text_printer *printer, struct buffer *buffer, char *out,
                                     const struct event *event, const struct line *line)
{
    out = output_room(buffer, out, line->room);
    return out ? put_literal(put_stamp(&printer->stamps, out, event), line->prefix) : NULL;
}

static ALWAYS_INLINE char *put_packet(struct text_printer *printer, struct buffer *buffer,
                                      char *out, const struct event *event, const struct line *line)
{
    const struct literal *packet = packet_texts_find(&printer->packets, event->packet);
    if (UNLIKELY(!packet) && !(packet = print_packet(&printer->packets, line, event->packet)))
        return NULL;
    out = output_room(buffer, out, packet->size + line->body.room);
    return out ? put_literal(out, *packet) : NULL;
}

/* It is 0 only where no cell is packed, since `bytes` then starts elsewhere. */
static ALWAYS_INLINE uint64_t packed_key(const struct cell_form *cells, const struct event *event)
{
    return cell_packed(event, cells->packed_mask) + cells->packed_bits;
}

static NOINLINE char *put_new_context(struct text_printer *printer, struct buffer *buffer,
                                      char *out, const struct event *event, const struct line *line,
                                      const uint8_t *bytes)
{
    size_t at = (size_t)(out - buffer->data);
    if (!(out = put_packet(printer, buffer, out, event, line)) ||
        !(out =
              cell_form_print(buffer, out, line->cells->context_steps, bytes, event, &line->body)))
        return NULL;
    size_t size = (size_t)(out - buffer->data) - at;
    if (size <= LONGEST_KNOWN_CONTEXT)
        printer->contexts[packet_slot(event->packet)] =
            (struct known_context){event->packet, packed_key(line->cells, event), bytes, at, size};
    return output_room(buffer, out, line->body.room);
}

/* What it overshoots by may be the place that it writes. */
static ALWAYS_INLINE char *put_again(char *out, const char *text, size_t size)
{
#pragma GCC unroll 8
    for (size_t done = 0; done < USUAL_KNOWN_CONTEXT; done += 16)
        memmove(out + done, text + done, 16);
    for (size_t done = USUAL_KNOWN_CONTEXT; UNLIKELY(done < size); done += 16)
        memmove(out + done, text + done, 16);
    return out + size;
}

static ALWAYS_INLINE char *put_from_cells(struct text_printer *printer, struct buffer *buffer,
                                          char *out, const struct event *event,
                                          const struct line *line)
{
    const struct cell_form *cells = line->cells;
    const struct known_context *known = &printer->contexts[packet_slot(event->packet)];
    const uint8_t *bytes = cells_start(event, cells->packed_bits);
    if (UNLIKELY(cells->start.align_mask))
        bytes = cell_align(&cells->start, bytes, event);
    bool is_known = known->packet == event->packet &&
                    known->packed_key == packed_key(cells, event) &&
                    are_same_bytes(bytes, known->bytes, cells->context_bytes);
    if (!(out = put_start(printer, buffer, out, event, line)))
        return NULL;
    if (LIKELY(is_known))
        out = put_again(out, buffer->data + known->text_at, known->text_size);
    else if (!(out = put_new_context(printer, buffer, out, event, line, bytes)))
        return NULL;
    return cell_form_print(buffer, out, cells->steps, bytes, event, &line->body);
}

static NOINLINE char *put_decoded(struct text_printer *printer, struct buffer *buffer, char *out,
                                  const struct event *event, const struct line *line,
                                  struct notices *faults)
{
    struct spur_value *values = printer->decoding.values;
    struct spur_error error;
    if (UNLIKELY(!decoding_run(&printer->decoding, event, values, &error))) {
        notices_add_error(faults, &error);
        return out;
    }
    if ((UNLIKELY(line->has_debug_info) && !fill_debug_info(line, event, values)) ||
        !(out = put_start(printer, buffer, out, event, line)))
        return NULL;
    return form_print(buffer, put_packet(printer, buffer, out, event, line), &line->body, values);
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *buffer,
                        struct notices *faults)
{
    struct text_printer *printer = (struct text_printer *)base;
    packet_texts_forget(&printer->packets);
    memset(printer->contexts, 0, sizeof printer->contexts);
    printer->stamps.previous_ns = slice->previous_time_ns;
    printer->stamps.previous_ticks = slice->previous_ticks;
    char *out = output_start(buffer);
    const struct line *coming = NULL;
    for (const struct event **next = slice->events, **end = next + slice->count;
         next < end && out;) {
        const struct event *event = *next++;
        const struct line *line = coming;
        if (UNLIKELY(!line) && !(line = printer->lines[event->class->index]) &&
            !(line = compile_line(printer, event->class)))
            return false;
        /* A branch on the class is often mispredicted, and costs less the sooner that is known. */
        if (LIKELY(next < end))
            coming = printer->lines[(*next)->class->index];
        out = LIKELY(line->cells) ? put_from_cells(printer, buffer, out, event, line)
                                  : put_decoded(printer, buffer, out, event, line, faults);
    }
    return output_finish(buffer, out);
}

static void close_printer(struct printer *base)
{
    struct text_printer *printer = (struct text_printer *)base;
    arena_free(&printer->arena);
    arena_free(&printer->own_arena);
    packet_texts_free(&printer->packets);
    decoding_free(&printer->decoding);
    free(printer->lines);
    free(printer);
}

struct printer *text_open_printer(const struct print_options *options, size_t class_index_count)
{
    struct text_printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return NULL;
    printer->printer = (struct printer){print_slice, close_printer};
    printer->options = *options;
    printer->line_arena = &printer->arena;
    printer->lines = calloc(class_index_count, sizeof *printer->lines);
    if (!printer->lines ||
        !stamp_writer_init(&printer->stamps, &printer->options, &printer->arena)) {
        close_printer(&printer->printer);
        return NULL;
    }
    return &printer->printer;
}

void text_describe_loss(const struct notice *loss, const struct print_options *options,
                        struct buffer *out)
{
    const struct spur_notice *shown = &loss->shown;
    const char *what = shown->kind == SPUR_NOTICE_LOST_EVENTS ? "event" : "packet";
    if (shown->count)
        buffer_printf(out, "Tracer discarded %" PRIu64 " %s%s ", shown->count, what,
                      shown->count == 1 ? "" : "s");
    else
        buffer_printf(out, "Tracer may have discarded %ss ", what);
    if (shown->begin_ns == SPUR_NO_TIME) {
        buffer_puts(out, "(unknown time range)");
    } else {
        struct time_writer clock = {.style = options->time_style, .in_utc = options->in_utc};
        char begin[NUMBER_ROOM], end[NUMBER_ROOM];
        *put_time(begin, &clock, shown->begin_ns) = '\0';
        *put_time(end, &clock, shown->end_ns) = '\0';
        buffer_printf(out, "between [%s] and [%s]", begin, end);
    }
    const struct stream *stream = loss->stream;
    const char *uid = stream->trace->identity.uid;
    buffer_puts(out, " in trace \"");
    buffer_put_printable(out, stream->trace->title);
    buffer_puts(out, uid ? "\" (UID: " : "\" (no UID");
    buffer_put_printable(out, uid ? uid : "");
    buffer_puts(out, ") within stream \"");
    char *absolute = realpath(stream->path, NULL);
    buffer_put_printable(out, absolute ? absolute : stream->path);
    free(absolute);
    buffer_printf(out, "\" (stream class ID: %" PRIu64 ", stream ID: %" PRIu64 ").",
                  stream->class_id, stream->id);
}
