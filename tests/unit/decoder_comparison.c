#include "decoder_comparison.h"

#include <inttypes.h>
#include <stdio.h>

#include "chance.h"
#include "formats/ctf/reader/stream.h"
#include "formats/text/text.h"
#include "metadata_checks.h"
#include "model/cell.h"
#include "model/decoding.h"
#include "model/formless.h"
#include "model/message.h"
#include "model/place.h"
#include "query/inputs.h"
#include "scratch.h"

unsigned narrowed_events, laid_out_events;

/* For each packet: after how many of all events the reader refused one that decodes, or -1. */
struct doubts {
    long events[PACKETS];
};

/* The reader may refuse only an event whose time goes back, or whose bytes are blank. */
static bool may_be_doubted(const struct plain_decoder *decoder, uint64_t start,
                           uint64_t ticks_before)
{
    const uint8_t *bytes = decoder->packet + (start + 7) / 8;
    return decoder->roles[CTF_ROLE_CLOCK] < ticks_before ||
           (start + 128 <= decoder->end_bits && memcmp(bytes, bytes + 1, 15) == 0);
}

/* A fault costs the rest of its packet. False if the plain decoder gave up. */
static bool read_plainly(struct sample *sample, const struct doubts *doubts, struct buffer *text)
{
    struct plain_decoder *decoder = &sample->decoder;
    *decoder = (struct plain_decoder){.schema = decoder->schema};
    struct buffer head = {0};
    long count = 0;
    for (unsigned i = 0; i < PACKETS && !decoder->gave_up; i++) {
        decoder->packet = sample->packets[i];
        decoder->end_bits = PACKET_BYTES * 8;
        head.size = 0;
        assert_true(plain_read_head(decoder, &head));
        decoder->end_bits = decoder->roles[CTF_ROLE_CONTENT_BITS];
        while (decoder->position < decoder->end_bits) {
            uint64_t start = decoder->position, ticks = decoder->roles[CTF_ROLE_CLOCK];
            size_t size = text->size;
            buffer_append(text, head.data, head.size);
            if (!plain_read_event(decoder, text) ||
                (count == doubts->events[i] && may_be_doubted(decoder, start, ticks))) {
                text->size = size;
                buffer_printf(text, "fault at %" PRIu64 "\n", i * PACKET_BYTES + start / 8);
                decoder->roles[CTF_ROLE_CLOCK] = ticks;
                sample->faults++;
                break;
            }
            buffer_puts(text, "\n");
            sample->events++;
            count++;
        }
    }
    buffer_free(&head);
    buffer_append(text, "", 1);
    return !decoder->gave_up;
}

/* Each member, when only it and one other are asked for, must come out as it does among all. */
static void check_narrowed(const struct event *event, const struct spur_value *frame)
{
    const struct event_class *class = event->class;
    uint32_t count =
        (uint32_t)(frame_payload(class, frame) - frame) + scope_size(class, SCOPE_PAYLOAD);
    if (count == 0 || !class->narrow)
        return;
    struct arena arena = {0};
    struct decoding decoding = {0};
    struct buffer whole = {0}, narrowed = {0};
    const struct place places[] = {{&any_type, chance_below(count), false},
                                   {&any_type, chance_below(count), false}};
    assert_true(decoding_run_as(&decoding, class_narrow(class, places, COUNT_OF(places), &arena),
                                event, NULL));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        value_put_json(&whole, &frame[places[i].index]);
        value_put_json(&narrowed, &decoding.values[places[i].index]);
    }
    assert_int_equal(whole.size, narrowed.size);
    assert_memory_equal(whole.data, narrowed.data, whole.size);
    narrowed_events++;
    buffer_free(&whole);
    buffer_free(&narrowed);
    decoding_free(&decoding);
    arena_free(&arena);
}

static void describe_event(const struct event *event, struct buffer *text)
{
    const struct event_class *class = event->class;
    const struct spur_type *context = class->scopes[SCOPE_PACKET_CONTEXT];
    if (context)
        plain_describe_members(context, event->packet->context, text);
    else
        buffer_puts(text, "{}");
    buffer_printf(text, " class %" PRIu64 " at %" PRId64 " ", class->id, event->time_ns);
    struct arena arena = {0};
    struct spur_value *frame = calloc(MAX(class->frame_size, 1), sizeof *frame), *values = frame;
    assert_true(class->decode(event, frame, &arena, NULL));
    for (enum scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++) {
        plain_describe_members(class->scopes[scope], values, text);
        values += scope_size(class, scope);
    }
    check_narrowed(event, frame);
    free(frame);
    arena_free(&arena);
    buffer_puts(text, "\n");
}

static void print_text(const struct trace *trace, const struct slice *slice, bool is_plain,
                       struct buffer *text)
{
    const struct print_options options = {.color = !is_plain, .names = is_plain * NAMES_PAYLOAD};
    struct printer *printer = text_open_printer(&options, trace->class_count + 1);
    struct notices faults = {0};
    assert_true(printer->print(printer, slice, text, &faults));
    assert_int_equal(faults.list.count, 0);
    buffer_append(text, "", 1);
    printer->close(printer);
}

/* Text that is printed straight from cells must be that of the decoded values. */
static void check_cells(const struct trace *trace, const struct batch *batch)
{
    struct event *copies = calloc(batch->count + 1, sizeof *copies);
    struct slice slice = {calloc(batch->count + 1, sizeof(void *)), .previous_time_ns = 0};
    struct arena arena = {0};
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (!event->class || !event->class->lay_out)
            continue;
        laid_out_events += event->class->lay_out(
            event->class, ARENA_ARRAY(&arena, struct cell, event->class->frame_size + 1));
        copies[slice.count] = *event;
        slice.events[slice.count] = &copies[slice.count];
        slice.count++;
    }
    struct buffer direct = {0}, decoded = {0};
    bool is_plain = chance_below(4);
    print_text(trace, &slice, is_plain, &direct);
    for (size_t i = 0; i < slice.count; i++) {
        struct event_program *program = arena_copy(&arena, copies[i].class, sizeof *program);
        program->class.lay_out = NULL;
        copies[i].class = &program->class;
    }
    print_text(trace, &slice, is_plain, &decoded);
    assert_string_equal(direct.data, decoded.data);
    buffer_free(&direct);
    buffer_free(&decoded);
    arena_free(&arena);
    free(slice.events);
    free(copies);
}

static void describe_notice(const struct spur_notice *notice, long count, struct doubts *doubts,
                            struct buffer *text)
{
    const char *place = strstr(notice->message, ": byte ");
    assert_non_null(place);
    unsigned long long offset = strtoull(place + strlen(": byte "), NULL, 10);
    if (notice->kind == SPUR_NOTICE_ERROR)
        buffer_printf(text, "fault at %llu\n", offset);
    if (strstr(place, "out of place") || strstr(place, "blank"))
        doubts->events[offset / PACKET_BYTES] = count;
}

static void read_really(const struct stream *stream, size_t window_bytes, struct doubts *doubts,
                        struct buffer *text)
{
    struct batch *batch = batch_new(window_bytes);
    struct scanner *scanner = stream->open(
        stream, &(struct scan_request){.end_part = stream->part_count, .range = ALL_TIME});
    long count = 0;
    memset(doubts, -1, sizeof *doubts);
    for (; scanner->read(scanner, batch) == SCAN_BATCH; batch_clear(batch)) {
        check_cells(stream->trace, batch);
        for (const struct event *event = batch->events; event < batch->events + batch->count;
             count += event++->class != NULL)
            if (event->class)
                describe_event(event, text);
            else
                describe_notice(&event->notice->shown, count, doubts, text);
    }
    buffer_append(text, "", 1);
    scanner->close(scanner);
    batch_free(batch);
}

static void expect_same_lines(const char *plain, const char *real, const struct ctf_schema *schema,
                              unsigned seed)
{
    size_t line = 0, at = 0;
    for (; plain[at] && plain[at] == real[at]; at++)
        line = plain[at] == '\n' ? at + 1 : line;
    if (plain[at] == real[at])
        return;
    fprintf(stderr, "%.*s\nplain: %.*s\nreal:  %.*s\n", (int)schema->text_size, schema->text,
            (int)strcspn(plain + line, "\n"), plain + line, (int)strcspn(real + line, "\n"),
            real + line);
    fail_msg("the decoders differ with seed %u", seed);
}

void compare_decoders(struct sample *sample, unsigned seed)
{
    static const size_t windows[] = {SMALLEST_WINDOW_BYTES, USUAL_WINDOW_BYTES};
    struct buffer plain = {0}, real = {0};
    struct inputs inputs = {0};
    struct notices notices = {0};
    struct doubts doubts;
    memset(&doubts, -1, sizeof doubts);
    if (read_plainly(sample, &doubts, &plain)) {
        scratch_write("stream", sample->packets, sizeof sample->packets);
        struct input_request request = {
            .paths = (const char *[]){"."}, .path_count = 1, .threads = 1};
        assert_true(inputs_open(&inputs, &request, &notices, NULL));
        assert_int_equal(inputs.streams.count, 1);
        struct ctf_stream *stream = (struct ctf_stream *)inputs.streams.items[0];
        stream->is_literal = true;
        stream->is_foreign = false;
        for (size_t i = 0; i < COUNT_OF(windows); i++) {
            real.size = plain.size = 0;
            read_really(inputs.streams.items[0], windows[i], &doubts, &real);
            if (read_plainly(sample, &doubts, &plain))
                expect_same_lines(plain.data, real.data, sample->decoder.schema, seed);
        }
    }
    inputs_close(&inputs);
    notices_free(&notices);
    buffer_free(&plain);
    buffer_free(&real);
}
