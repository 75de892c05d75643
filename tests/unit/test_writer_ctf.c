/* Random CTF traces, converted to each dialect, give the same values when they are read again. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "query/conversion.h"

#include "chance.h"
#include "metadata_checks.h"
#include "random_metadata.h"
#include "random_packets.h"
#include "scratch.h"

/* Leaves out what docs/converting.md lets a dialect change: nesting, nulls and added lengths. */
static void put_leaves(const struct spur_value *value, struct buffer *text)
{
    if (value->kind >= SPUR_KIND_STRUCT) {
        for (uint32_t i = 0; i < value->count; i++) {
            const char *name = spur_value_name(value, i);
            if (!name || name[0] != '_' || !strstr(name, "_length"))
                put_leaves(&value->as.items[i], text);
        }
    } else if (value->kind == SPUR_KIND_STRING) {
        buffer_puts(text, " \"");
        for (uint32_t i = 0; i < value->count; i++)
            buffer_printf(text, "%02x", value->as.bytes[i]);
    } else if (value->kind == SPUR_KIND_BLOB) {
        for (uint32_t i = 0; i < value->count; i++)
            buffer_printf(text, " %x", value->as.bytes[i]);
    } else if (value->kind == SPUR_KIND_WIDE_INTEGER) {
        uint32_t size = value->count;
        while (size > 1 &&
               value->as.bytes[size - 1] == (value->as.bytes[size - 2] < 0x80 ? 0 : 0xFF))
            size--;
        buffer_puts(text, " w");
        while (size > 0)
            buffer_printf(text, "%02x", value->as.bytes[--size]);
    } else if (value->kind == SPUR_KIND_FLOAT) {
        buffer_printf(text, " %a", isnan(value->as.f64) ? NAN : value->as.f64);
    } else if (value->kind != SPUR_KIND_NULL) {
        buffer_printf(text, " %" PRIx64, value->as.u64);
    }
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct listing {
    VECTOR(char *) lines;
    struct arena arena;
    bool has_negative_time;
};

static void listing_free(struct listing *listing)
{
    VECTOR_FREE(&listing->lines);
    arena_free(&listing->arena);
}

/* Returns how the reading ended. */
static int list_events(const char *path, struct listing *listing)
{
    struct spur_reader_options options = {.size = sizeof options, .threads = 1};
    struct spur_reader *reader = spur_reader_open(&path, 1, &options, NULL);
    assert_non_null(reader);
    struct buffer text = {0};
    const struct spur_event *event;
    int status;
    for (; (status = spur_reader_next(reader, &event, NULL)) > 0; text.size = 0) {
        buffer_printf(&text, "%" PRId64 " %s", spur_event_time(event), spur_event_name(event));
        listing->has_negative_time |=
            spur_event_time(event) < 0 && spur_event_time(event) != SPUR_NO_TIME;
        put_leaves(spur_event_context(event), &text);
        buffer_puts(&text, " |");
        put_leaves(spur_event_fields(event), &text);
        assert_true(
            VECTOR_PUSH(&listing->lines, arena_string(&listing->arena, text.data, text.size)));
    }
    buffer_free(&text);
    spur_reader_close(reader);
    return status;
}

static void note_split(void *is_split, const struct notice *notice)
{
    *(bool *)is_split |= strstr(notice->shown.message, "separate stream") != NULL;
}

static bool always_commit(void *context, const struct output_file *output, bool is_empty,
                          struct spur_error *error)
{
    (void)context, (void)output, (void)is_empty, (void)error;
    return true;
}

static bool never_stop(void)
{
    return false;
}

/* Returns whether it warned that a stream was split, after which the order may differ. */
static bool convert(const char *dialect, bool may_copy, unsigned seed)
{
    struct inputs inputs = {0};
    struct notices notices = {0};
    struct spur_error error;
    struct input_request request = {.paths = (const char *[]){"in"}, .path_count = 1, .threads = 1};
    assert_true(inputs_open(&inputs, &request, &notices, NULL));
    struct selection selection = selection_of_all(&inputs);
    assert_true(may_copy || selection_add_names(&selection, "*", &notices));
    bool is_split = false;
    struct conversion conversion = {.selection = &selection,
                                    .format = format_named(dialect),
                                    .path = "out",
                                    .terms.replace = true,
                                    .threads = 1,
                                    .on_notice = note_split,
                                    .may_commit = always_commit,
                                    .context = &is_split,
                                    .should_stop = never_stop};
    if (!conversion_run(&conversion, &error))
        fail_msg("seed %u, %s: %s", seed, dialect, error.message);
    selection_free(&selection);
    inputs_close(&inputs);
    notices_free(&notices);
    return is_split;
}

/* Returns their count. CTF 1.6 has no negative times, so it gets no trace with one. */
static size_t expect_same_events(const char *dialect, bool may_copy, unsigned seed)
{
    struct listing listings[2] = {0};
    list_events("in", &listings[0]);
    if (listings[0].has_negative_time && strcmp(dialect, "ctf1.6") == 0) {
        listing_free(&listings[0]);
        return 0;
    }
    bool is_split = convert(dialect, may_copy, seed);
    size_t count = listings[0].lines.count;
    if (list_events("out", &listings[1]) < 0 || listings[1].lines.count != count)
        fail_msg("seed %u, %s: the output is faulty, or has other events", seed, dialect);
    for (int side = 0; side < 2 && is_split && count; side++)
        qsort(listings[side].lines.items, count, sizeof(char *), compare_lines);
    for (size_t i = 0; i < count; i++)
        if (strcmp(listings[0].lines.items[i], listings[1].lines.items[i]) != 0)
            fail_msg("seed %u, %s:\n%s\n%s", seed, dialect, listings[0].lines.items[i],
                     listings[1].lines.items[i]);
    listing_free(&listings[0]);
    listing_free(&listings[1]);
    return count;
}

static void convert_many(void (*make_metadata)(struct buffer *out), unsigned seeds)
{
    static const char *const dialects[] = {"ctf1", "ctf2", "ctf2-prop", "ctf1.6"};
    static struct sample sample;
    size_t events = 0;
    assert_int_equal(mkdir("in", 0777), 0);
    seeds /= CHANCE_THINNING;
    for (unsigned seed = 0; seed < seeds; seed++) {
        chance_seed(seed);
        struct buffer metadata = {0};
        struct notices notices = {0};
        make_metadata(&metadata);
        struct ctf_schema *schema =
            ctf_metadata_parse("metadata", metadata.data, metadata.size, &notices, NULL);
        assert_non_null(schema);
        bool is_composed = sample_compose(&sample, schema);
        scratch_write("in/metadata", metadata.data, metadata.size);
        scratch_write("in/stream", sample.packets, sizeof sample.packets);
        for (size_t i = 0; is_composed && i < COUNT_OF(dialects); i++)
            events += expect_same_events(dialects[i], seed % 2, seed);
        ctf_schema_free(schema);
        notices_free(&notices);
        buffer_free(&metadata);
    }
    assert_true(events > 100 * (size_t)seeds);
}

static void random_ctf2_traces_survive(void **state)
{
    (void)state;
    convert_many(random_ctf2, 300);
}

static void random_tsdl_traces_survive(void **state)
{
    (void)state;
    convert_many(random_tsdl, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_scratch(random_ctf2_traces_survive),
        test_in_scratch(random_tsdl_traces_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
