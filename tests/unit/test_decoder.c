/* The compiled decoder, as the reader drives it, against the plain one on random traces. */
#include <inttypes.h>
#include <stdio.h>

#include "chance.h"
#include "metadata_checks.h"
#include "model/decoding.h"
#include "model/formless.h"
#include "model/message.h"
#include "model/place.h"
#include "query/inputs.h"
#include "random_metadata.h"
#include "random_packets.h"
#include "scratch.h"

static unsigned narrowed_events;

/* A fault costs the rest of its packet. False if the plain decoder gave up. */
static bool read_plainly(struct sample *sample, struct buffer *text)
{
    struct plain_decoder *decoder = &sample->decoder;
    *decoder = (struct plain_decoder){.schema = decoder->schema};
    struct buffer head = {0};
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
            if (!plain_read_event(decoder, text)) {
                text->size = size;
                buffer_printf(text, "fault at %" PRIu64 "\n", i * PACKET_BYTES + start / 8);
                decoder->roles[CTF_ROLE_CLOCK] = ticks;
                sample->faults++;
                break;
            }
            buffer_puts(text, "\n");
            sample->events++;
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

static void describe_notice(const struct spur_notice *notice, struct buffer *text)
{
    const char *place = strstr(notice->message, ": byte ");
    assert_non_null(place);
    if (notice->kind == SPUR_NOTICE_ERROR)
        buffer_printf(text, "fault at %llu\n", strtoull(place + strlen(": byte "), NULL, 10));
}

static void read_really(const struct stream *stream, size_t window_bytes, struct buffer *text)
{
    struct batch *batch = batch_new(window_bytes);
    struct scanner *scanner = stream->open(
        stream, &(struct scan_request){.end_part = stream->part_count, .range = ALL_TIME});
    for (; scanner->read(scanner, batch) == SCAN_BATCH; batch_clear(batch))
        for (const struct event *event = batch->events; event < batch->events + batch->count;
             event++)
            if (event->class)
                describe_event(event, text);
            else
                describe_notice(&event->notice->shown, text);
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

static void compare(struct sample *sample, unsigned seed)
{
    static const size_t windows[] = {SMALLEST_WINDOW_BYTES, USUAL_WINDOW_BYTES};
    struct buffer plain = {0}, real = {0};
    struct inputs inputs = {0};
    struct notices notices = {0};
    if (read_plainly(sample, &plain)) {
        scratch_write("stream", sample->packets, sizeof sample->packets);
        struct input_request request = {
            .paths = (const char *[]){"."}, .path_count = 1, .threads = 1};
        assert_true(inputs_open(&inputs, &request, &notices, NULL));
        assert_int_equal(inputs.streams.count, 1);
        for (size_t i = 0; i < COUNT_OF(windows); i++) {
            real.size = 0;
            read_really(inputs.streams.items[0], windows[i], &real);
            expect_same_lines(plain.data, real.data, sample->decoder.schema, seed);
        }
    }
    inputs_close(&inputs);
    notices_free(&notices);
    buffer_free(&plain);
    buffer_free(&real);
}

static void compare_on_many(void (*make_metadata)(struct buffer *out), unsigned seeds)
{
    static struct sample sample;
    sample.events = sample.faults = 0;
    for (unsigned seed = 0; seed < seeds; seed++) {
        chance_seed(seed);
        struct buffer metadata = {0};
        struct notices notices = {0};
        struct spur_error error;
        make_metadata(&metadata);
        scratch_write("metadata", metadata.data, metadata.size);
        struct ctf_schema *schema =
            ctf_metadata_parse("metadata", metadata.data, metadata.size, &notices, &error);
        if (!schema)
            fail_msg("seed %u: %s", seed, error.message);
        bool is_composed = sample_compose(&sample, schema);
        for (unsigned round = 0; round < 3 && is_composed; round++) {
            compare(&sample, seed);
            sample_damage_events(&sample);
        }
        ctf_schema_free(schema);
        notices_free(&notices);
        buffer_free(&metadata);
    }
    /* Agreement on next to nothing would prove nothing. */
    assert_true(sample.events > 100 * seeds);
    assert_true(sample.faults > seeds);
    assert_true(narrowed_events > 10 * seeds);
}

static void random_ctf2_traces_decode_alike(void **state)
{
    (void)state;
    compare_on_many(random_ctf2, 600);
}

static void random_tsdl_traces_decode_alike(void **state)
{
    (void)state;
    compare_on_many(random_tsdl, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_scratch(random_ctf2_traces_decode_alike),
        test_in_scratch(random_tsdl_traces_decode_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
