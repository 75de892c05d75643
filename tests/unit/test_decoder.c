/* The compiled decoder, as the reader drives it, against the plain one on random traces. */
#include <inttypes.h>
#include <stdio.h>

#include "chance.h"
#include "metadata_checks.h"
#include "plain_decoder.h"
#include "query/inputs.h"
#include "random_metadata.h"
#include "scratch.h"

enum {
    PACKETS = 3,
    PACKET_BYTES = 1501, /* more than the smallest window, and odd, to upset alignments */
    HEAD_TRIES = 20,
};

struct sample {
    struct plain_decoder decoder; /* first, so that it leads to the sample */
    uint8_t packets[PACKETS][PACKET_BYTES];
    uint64_t head_bytes[PACKETS];
    const struct ctf_type *content_field;
    uint64_t content_position;
    uint64_t begin_ticks;
    unsigned events;
    unsigned faults;
};

static void fill_randomly(uint8_t *bytes, size_t size)
{
    static const uint8_t edges[] = {0, 0, 1, 0x7F, 0x80, 0xFF};
    for (size_t i = 0; i < size; i++)
        bytes[i] = one_in(3) ? edges[chance_below(sizeof edges)] : (uint8_t)chance_word();
}

static bool has_role(const struct ctf_type *type, enum ctf_role role)
{
    return type->roles & CTF_ROLE_BIT(role);
}

static uint64_t choose_class(const struct plain_decoder *decoder, const struct ctf_type *type)
{
    const struct ctf_stream_class *stream = decoder->schema->stream_classes;
    uint64_t highest = UINT64_MAX >> (64 - type->shown.size_bits), id;
    bool can_escape = type->save_slot != CTF_NO_SLOT;
    if (can_escape && one_in(4))
        return highest;
    do
        id = stream->event_classes[chance_below((unsigned)stream->event_class_count)].id;
    while (id > highest);
    return id;
}

static uint64_t choose_value(struct sample *sample, const struct ctf_type *type)
{
    const struct plain_decoder *decoder = &sample->decoder;
    if (has_role(type, CTF_ROLE_CONTENT_BITS)) {
        sample->content_field = type;
        sample->content_position = decoder->position;
    }
    if (has_role(type, CTF_ROLE_MAGIC))
        return 0xC1FC1FC1;
    if (has_role(type, CTF_ROLE_TOTAL_BITS))
        return PACKET_BYTES * 8;
    if (has_role(type, CTF_ROLE_EVENT_CLASS_ID))
        return choose_class(decoder, type);
    if (has_role(type, CTF_ROLE_CLOCK) && decoder->scope == CTF_PACKET_CONTEXT)
        return sample->begin_ticks += chance_word() >> 28;
    if (has_role(type, CTF_ROLE_CLOCK))
        return decoder->roles[CTF_ROLE_CLOCK] + (chance_any_size() >> 30);
    return chance_below(4) - (uint64_t)(type->shown.kind == SPUR_KIND_SIGNED);
}

/* Turns random bytes into valid data, by choosing each field that steers just before it is read. */
static void steer(struct plain_decoder *decoder, const struct ctf_type *type)
{
    uint8_t *bytes = decoder->packet + decoder->position / 8;
    size_t room = (decoder->end_bits - decoder->position) / 8;
    if (type->layout == CTF_TERMINATED) {
        size_t unit = encoding_unit_bytes(type->encoding), size = unit * chance_below(40);
        if (size + unit <= room && one_in(2))
            memset(bytes, 'x', size);
        if (size + unit <= room)
            memset(bytes + size, 0, unit);
    } else if (type->roles || type->save_slot != CTF_NO_SLOT) {
        uint64_t value = choose_value((struct sample *)decoder, type);
        if (type->layout == CTF_FIXED)
            plain_store(decoder, type, decoder->position, value);
        else if (room)
            *bytes = value & 0x7F;
    } else if (type->layout == CTF_VARIABLE_LENGTH && one_in(4)) {
        size_t size = chance_below(12);
        memset(bytes, one_in(2) ? 0x80 : 0xFF, MIN(size, room));
    }
}

static bool compose_packet(struct sample *sample, unsigned index)
{
    struct plain_decoder *decoder = &sample->decoder;
    struct buffer unused = {0};
    decoder->packet = sample->packets[index];
    decoder->end_bits = PACKET_BYTES * 8;
    bool has_head = false;
    for (unsigned i = 0; i < HEAD_TRIES && !has_head; i++) {
        fill_randomly(decoder->packet, PACKET_BYTES);
        has_head = plain_read_head(decoder, &unused);
    }
    sample->head_bytes[index] = (decoder->position + 7) / 8;
    uint64_t content_bits = decoder->position;
    while (has_head && plain_read_event(decoder, &unused))
        content_bits = decoder->position;
    /* Now and then the event that did not fit, or was faulty, stays in. */
    if (has_head)
        plain_store(decoder, sample->content_field, sample->content_position,
                    one_in(8) ? decoder->end_bits : content_bits);
    buffer_free(&unused);
    return has_head;
}

static void damage_events(struct sample *sample)
{
    for (unsigned i = 0; i < PACKETS; i++) {
        size_t room = PACKET_BYTES - sample->head_bytes[i];
        size_t first = room ? chance_below((unsigned)room) : 0;
        size_t size = one_in(2) ? 2 : room;
        fill_randomly(sample->packets[i] + sample->head_bytes[i] + first, MIN(size, room - first));
    }
}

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
    struct scanner *scanner =
        stream->open(stream, &(struct scan_request){0, stream->part_count, ALL_TIME, false});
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
        sample.decoder = (struct plain_decoder){.schema = schema, .before_scalar = steer};
        sample.begin_ticks = 0;
        bool is_composed = true;
        for (unsigned i = 0; i < PACKETS && is_composed; i++)
            is_composed = compose_packet(&sample, i);
        for (unsigned round = 0; round < 3 && is_composed; round++) {
            compare(&sample, seed);
            damage_events(&sample);
        }
        ctf_schema_free(schema);
        notices_free(&notices);
        buffer_free(&metadata);
    }
    /* Agreement on next to nothing would prove nothing. */
    assert_true(sample.events > 100 * seeds);
    assert_true(sample.faults > seeds);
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
