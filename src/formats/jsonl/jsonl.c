#include "formats/jsonl/jsonl.h"

#include <inttypes.h>

#include "base/quote.h"
#include "model/coverage.h"
#include "model/decoding.h"
#include "model/derivation.h"
#include "model/formless.h"
#include "model/json_value.h"
#include "model/packet_texts.h"
#include "model/tracks.h"

struct line {
    struct literal name;
    struct literal level; /* with the source and the phase */
    const struct json_shape *context;
    const struct json_shape *fields;
    /* For an output that Spur may read back, and a class whose context does not tell enough. */
    bool needs_additions;
    struct place thread, substream, name_space; /* in the context */
};

struct jsonl_printer {
    struct printer printer;
    struct print_options options;
    struct time_writer clock;
    struct arena arena;
    struct arena own_arena; /* for a class that only one event has */
    struct line **lines;    /* by class, compiled on first use */
    struct decoding decoding;
    struct packet_texts packets;
};

static void put_text_or_null(struct buffer *out, const char *text)
{
    if (text)
        buffer_put_quoted(out, text, QUOTE_JSON);
    else
        buffer_puts(out, "null");
}

static void put_annotations(struct buffer *out, const struct annotations *annotations)
{
    if (annotations->file || annotations->function) {
        buffer_puts(out, ",\"source\":{\"file\":");
        put_text_or_null(out, annotations->file);
        buffer_printf(out, ",\"line\":%" PRIu32 ",\"function\":", annotations->line);
        put_text_or_null(out, annotations->function);
        buffer_puts(out, "}");
    }
    if (annotations->phase)
        buffer_printf(out, ",\"phase\":\"%s\"", phase_name(annotations->phase));
}

static struct place owner_in_context(const struct event_class *class, enum owner_part part)
{
    struct place place = place_of_owner(class, part);
    return place.in_packet || place.index < scope_size(class, SCOPE_COMMON_CONTEXT) +
                                                scope_size(class, SCOPE_SPECIFIC_CONTEXT)
               ? place
               : (struct place){0};
}

static COLD const struct line *compile_line(struct jsonl_printer *printer,
                                            const struct event_class *class)
{
    bool is_own = class->index == OWN_CLASS_INDEX;
    struct arena *arena = is_own ? &printer->own_arena : &printer->arena;
    arena_reset(&printer->own_arena);
    struct line *line = ARENA_NEW(arena, struct line);
    const struct spur_type *context = class_join_contexts(class, arena);
    if (!line || !context ||
        !decoding_reserve(&printer->decoding, context->member_count + class->frame_size))
        return NULL;
    struct buffer *draft = &printer->packets.draft;
    buffer_puts(draft, ",\"name\":");
    buffer_put_quoted(draft, class->name ? class->name : "", QUOTE_JSON);
    line->name = literal_take(draft, arena);
    if (class->level != NO_LEVEL)
        buffer_printf(draft, ",\"level\":%d", syslog_level(class));
    put_annotations(draft, &class->annotations);
    int64_t command = printer->options.is_for_reading_back ? coverage_command_of_class(class) : 0;
    if (command)
        buffer_printf(draft, ",\"" FOLLOWED_ENTRY "\":%" PRId64, command);
    line->level = literal_take(draft, arena);

    const struct spur_type *payload = class->scopes[SCOPE_PAYLOAD];
    line->context = json_compile_object(context->members, context->member_count, arena);
    line->fields = json_compile_object(payload ? payload->members : NULL,
                                       scope_size(class, SCOPE_PAYLOAD), arena);
    line->thread = owner_in_context(class, OWNER_THREAD);
    line->substream = owner_in_context(class, OWNER_SUBSTREAM);
    line->name_space = owner_in_context(class, OWNER_NAMESPACE);
    line->needs_additions =
        printer->options.is_for_reading_back &&
        ((class->is_derived && class->duration_end) || class->trace->reuses_thread_numbers);
    if (!line->name.text || !line->level.text || !line->context || !line->fields)
        return NULL;
    return is_own ? line : (printer->lines[class->index] = line);
}

static void add_stream(struct buffer *out, const struct stream *stream)
{
    buffer_puts(out, ",\"trace\":");
    buffer_put_quoted(out, stream->trace->name, QUOTE_JSON);
    buffer_puts(out, ",\"stream\":");
    buffer_put_quoted(out, stream->name, QUOTE_JSON);
}

static NOINLINE const struct literal *print_stream(struct packet_texts *texts,
                                                   const struct packet *packet)
{
    add_stream(&texts->draft, packet->stream);
    return packet_texts_keep(texts, packet, output_start(&texts->draft));
}

static ALWAYS_INLINE char *put_json_time(struct jsonl_printer *printer, char *out, int64_t time_ns)
{
    if (time_ns == SPUR_NO_TIME)
        return PUT(out, "null");
    if (printer->options.time_style != TIME_ISO)
        return put_signed(out, time_ns);
    return PUT(put_time(PUT(out, "\""), &printer->clock, time_ns), "\"");
}

static void print_gap(struct jsonl_printer *printer, const struct notice *gap, int64_t place_ns,
                      struct buffer *out)
{
    char begin[2 * NUMBER_ROOM], end[2 * NUMBER_ROOM], count[NUMBER_ROOM] = "null";
    *put_json_time(printer, begin, gap_begin_ns(gap, place_ns)) = '\0';
    *put_json_time(printer, end, gap->shown.end_ns) = '\0';
    if (gap->shown.count)
        *put_unsigned(count, gap->shown.count) = '\0';
    buffer_printf(out, "{\"time\":%s,\"loss\":\"%s\"", begin, gap_kind(gap));
    if (gap->stream) {
        add_stream(out, gap->stream);
    } else {
        buffer_puts(out, gap->trace ? ",\"trace\":" : ",\"trace\":null");
        if (gap->trace)
            buffer_put_quoted(out, gap->trace->name, QUOTE_JSON);
        buffer_puts(out, ",\"stream\":null");
    }
    buffer_printf(out, ",\"count\":%s,\"end\":%s", count, end);
    if (gap_message(gap)) {
        buffer_puts(out, ",\"message\":");
        buffer_put_quoted(out, gap_message(gap), QUOTE_JSON);
    }
    buffer_puts(out, "}\n");
}

/* Takes the end of the context's object, and gives that one more member. */
static NOINLINE char *add_context(struct buffer *buffer, char *out, const char *name,
                                  const char *value)
{
    if (!out || !(out = output_room(buffer, out, 2 * NUMBER_ROOM)))
        return NULL;
    out = out[-2] == '{' ? PUT(out - 1, "\"") : PUT(out - 1, ",\"");
    return PUT(stpcpy(PUT(stpcpy(out, name), "\":"), value), "}");
}

static char *add_number(struct buffer *buffer, char *out, const char *name, int64_t number)
{
    char text[NUMBER_ROOM];
    *put_signed(text, number) = '\0';
    return add_context(buffer, out, name, text);
}

/* With what pairing and nesting would lack: see query/added_context.h. */
static NOINLINE char *put_fuller_context(struct jsonl_printer *printer, struct buffer *buffer,
                                         char *out, const struct event *event,
                                         const struct line *line, uint64_t number)
{
    const struct derivation *span = event_is_folded(event) ? event_derivation(event) : NULL;
    struct spur_value *values = printer->decoding.values;
    struct spur_value lone = plain_value(SPUR_KIND_UNSIGNED);
    lone.as.u64 = FIRST_LONE_SUBSTREAM + number;
    const struct place *own = &line->substream;
    bool replaces = own->type && !own->type->labels && own->type->kind != SPUR_KIND_VARIANT;
    if (span && !span->nests && replaces)
        values[own->index + (own->in_packet ? 0 : scope_size(event->class, SCOPE_PACKET_CONTEXT))] =
            lone;
    out = json_put_object(buffer, out, line->context, values);
    if (span && !span->nests && !own->type)
        out = add_number(buffer, out, SUBSTREAM_CONTEXT, lone.as.i64);
    if (span && !line->thread.type && span->track && span->track->kind == TRACK_THREAD)
        out = add_number(buffer, out, "tid", span->track->number);
    if (event->class->trace->reuses_thread_numbers && event->packet->process_instance &&
        !line->name_space.type)
        out = add_number(buffer, out, "pid_ns", event->packet->process_instance);
    return out;
}

static char *put_event(struct jsonl_printer *printer, struct buffer *buffer, char *out,
                       const struct event *event, const struct line *line, uint64_t number)
{
    const struct literal *stream = packet_texts_find(&printer->packets, event->packet);
    if (UNLIKELY(!stream) && !(stream = print_stream(&printer->packets, event->packet)))
        return NULL;
    const struct spur_value *values = printer->decoding.values;
    const struct spur_value *frame = values + scope_size(event->class, SCOPE_PACKET_CONTEXT);
    const struct spur_value *duration = frame_extra(frame, event->class->duration_end);
    const struct spur_value *message = frame_extra(frame, event->class->message_end);
    out = output_room(buffer, out,
                      3 * NUMBER_ROOM + line->name.size + stream->size + line->level.size +
                          (message ? quoted_room(message->count) : 0));
    if (!out)
        return NULL;
    out = put_json_time(printer, PUT(out, "{\"time\":"), event->time_ns);
    out = put_literal(put_literal(put_literal(out, line->name), *stream), line->level);
    if (duration)
        out = put_unsigned(PUT(out, ",\"duration\":"), duration->as.u64);
    if (message)
        out = put_quoted(PUT(out, ",\"message\":"), message->as.text, message->count, QUOTE_JSON);
    out = PUT(out, ",\"context\":");
    out = UNLIKELY(line->needs_additions)
              ? put_fuller_context(printer, buffer, out, event, line, number)
              : json_put_object(buffer, out, line->context, values);
    if (UNLIKELY(event->class->is_system_call))
        out = add_context(buffer, out, SPAN_CALL_CONTEXT, "true");
    if (!out)
        return NULL;
    out = json_put_object(buffer, PUT(out, ",\"fields\":"), line->fields,
                          values + line->context->member_count);
    return out ? PUT(out, "}\n") : NULL;
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *buffer,
                        struct notices *faults)
{
    struct jsonl_printer *printer = (struct jsonl_printer *)base;
    packet_texts_forget(&printer->packets);
    struct spur_error error;
    size_t first_fault = faults->list.count;
    char *out = output_start(buffer);
    for (size_t i = 0; i < slice->count && out; i++) {
        const struct event *event = slice->events[i];
        const struct line *line = printer->lines[event->class->index];
        if (UNLIKELY(!line) && !(line = compile_line(printer, event->class)))
            return false;
        if (LIKELY(decoding_run_joined(&printer->decoding, event, &error)))
            out = put_event(printer, buffer, out, event, line, slice->events_before + i);
        else
            notices_add_error(faults, &error);
    }
    if (!output_finish(buffer, out))
        return false;
    for (size_t i = first_fault; printer->options.losses && i < faults->list.count; i++)
        print_gap(printer, &faults->list.items[i], SPUR_NO_TIME, buffer);
    if (printer->options.losses && slice->notice && notice_is_gap(slice->notice))
        print_gap(printer, slice->notice, slice->notice_time_ns, buffer);
    return !buffer->failed;
}

static void close_printer(struct printer *base)
{
    struct jsonl_printer *printer = (struct jsonl_printer *)base;
    arena_free(&printer->arena);
    arena_free(&printer->own_arena);
    packet_texts_free(&printer->packets);
    decoding_free(&printer->decoding);
    free(printer->lines);
    free(printer);
}

struct printer *jsonl_open_printer(const struct print_options *options, size_t class_index_count)
{
    struct jsonl_printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return NULL;
    printer->printer = (struct printer){print_slice, close_printer};
    printer->options = *options;
    printer->clock.style = TIME_ISO;
    printer->lines = calloc(class_index_count, sizeof *printer->lines);
    if (!printer->lines) {
        close_printer(&printer->printer);
        return NULL;
    }
    return &printer->printer;
}
