#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <unistd.h>

#include "base/compiler.h"
#include "scratch.h"
#include "spur/spur.h"

#define RECORD(...) (&(struct spur_record){.size = sizeof(struct spur_record), __VA_ARGS__})
#define OPTIONS(...) \
    (&(struct spur_writer_options){.size = sizeof(struct spur_writer_options), __VA_ARGS__})

static const char *const dialects[] = {"ctf1", "ctf2", "ctf2-prop", "ctf1.6"};
static struct spur_error error;
static struct spur_notice latest_notice;
static unsigned notice_count;

static void keep_notice(const struct spur_notice *notice, void *user)
{
    (void)user;
    latest_notice = *notice;
    notice_count++;
}

static struct spur_writer *start(const char *format)
{
    struct spur_writer *writer =
        spur_writer_open(format, OPTIONS(.format = format, .on_notice = keep_notice), &error);
    assert_non_null(writer);
    notice_count = 0;
    return writer;
}

static void add(struct spur_writer *writer, const struct spur_record *record)
{
    assert_int_equal(spur_writer_write(writer, record, &error), 0);
}

static struct spur_reader *finish_and_read(struct spur_writer *writer, const char *path)
{
    assert_int_equal(spur_writer_finish(writer, &error), 0);
    spur_writer_close(writer);
    struct spur_reader_options options = {.size = sizeof options, .on_notice = keep_notice};
    struct spur_reader *reader = spur_reader_open(&path, 1, &options, &error);
    assert_non_null(reader);
    return reader;
}

static const struct spur_event *expect(struct spur_reader *reader, const char *name,
                                       int64_t time_ns)
{
    const struct spur_event *event;
    assert_int_equal(spur_reader_next(reader, &event, &error), 1);
    assert_string_equal(spur_event_name(event), name);
    assert_int_equal(spur_event_time(event), time_ns);
    return event;
}

static void expect_end(struct spur_reader *reader)
{
    const struct spur_event *event;
    assert_int_equal(spur_reader_next(reader, &event, &error), 0);
    spur_reader_close(reader);
}

static void expect_same_value(const struct spur_value *value, const struct spur_field *field)
{
    assert_non_null(value);
    assert_int_equal(value->kind, field->kind);
    if (field->kind < SPUR_KIND_STRING) {
        assert_int_equal(value->as.u64, field->as.u64);
    } else if (field->kind < SPUR_KIND_STRUCT) {
        size_t size = field->kind == SPUR_KIND_STRING ? strlen(field->as.text) : field->count;
        assert_true(value->count == size ||
                    (field->kind == SPUR_KIND_WIDE_INTEGER && value->count > size));
        assert_memory_equal(value->as.bytes, field->as.bytes, size);
    } else {
        assert_int_equal(value->count, field->count);
        for (uint32_t i = 0; i < field->count; i++) {
            const struct spur_field *item = &field->as.items[i];
            expect_same_value(
                item->name ? spur_value_get(value, item->name) : spur_value_at(value, i), item);
        }
    }
}

static void every_part_of_a_record_is_kept(void **state)
{
    (void)state;
    const struct spur_field numbers[] = {{NULL, SPUR_KIND_SIGNED, .as.i64 = INT64_MIN},
                                         {NULL, SPUR_KIND_SIGNED, .as.i64 = -1}};
    const struct spur_field members[] = {{"list", SPUR_KIND_ARRAY, 2, .as.items = numbers},
                                         {"text", SPUR_KIND_STRING, .as.text = "é"}};
    const struct spur_field fields[] = {
        {"flag", SPUR_KIND_BOOL, .as.u64 = 1},
        {"most", SPUR_KIND_UNSIGNED, .as.u64 = UINT64_MAX},
        {"ratio", SPUR_KIND_FLOAT, .as.f64 = 0.1},
        {"blob", SPUR_KIND_BLOB, 3, .as.text = "a\0b"},
        {"wide", SPUR_KIND_WIDE_INTEGER, 9, .as.text = "123456789"},
        {"nested", SPUR_KIND_STRUCT, 2, .as.items = members},
    };
    struct spur_writer *writer = start("ctf2");
    add(writer, RECORD(.name = "all", .time_ns = 5, .fields = fields,
                       .field_count = COUNT_OF(fields), .context = &members[1], .context_count = 1,
                       .stream = "core", .level = 3, .flags = SPUR_RECORD_HAS_LEVEL));
    struct spur_reader *reader = finish_and_read(writer, "ctf2");
    const struct spur_event *event = expect(reader, "all", 5);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        expect_same_value(spur_event_get(event, fields[i].name), &fields[i]);
    expect_same_value(spur_value_get(spur_event_context(event), "text"), &members[1]);
    assert_string_equal(spur_event_stream(event), "core");
    assert_int_equal(spur_event_level(event), 3);
    expect_end(reader);
}

static void spans_become_two_events_in_order(void **state)
{
    (void)state;
    struct spur_writer *writer = start("ctf1");
    add(writer,
        RECORD(.name = "outer", .time_ns = 1, .duration_ns = 9, .flags = SPUR_RECORD_HAS_DURATION));
    add(writer,
        RECORD(.name = "inner", .time_ns = 2, .duration_ns = 8, .flags = SPUR_RECORD_HAS_DURATION));
    add(writer, RECORD(.name = "point", .time_ns = 3));
    assert_int_equal(notice_count, 0);
    struct spur_reader *reader = finish_and_read(writer, "ctf1");
    assert_int_equal(notice_count, 1);
    expect(reader, "outer_begin", 1);
    expect(reader, "inner_begin", 2);
    expect(reader, "point", 3);
    expect(reader, "inner_end", 10);
    expect(reader, "outer_end", 10);
    expect_end(reader);
}

static void a_loss_is_kept_even_with_no_event(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        struct spur_writer *writer = start(dialects[i]);
        assert_int_equal(spur_writer_write_loss(writer, NULL, 7, 10, 20, &error), 0);
        expect_end(finish_and_read(writer, dialects[i]));
        assert_int_equal(latest_notice.kind, SPUR_NOTICE_LOST_EVENTS);
        assert_int_equal(latest_notice.count, 7);
        assert_int_equal(latest_notice.begin_ns, 10);
        assert_int_equal(latest_notice.end_ns, 20);
    }
}

static void the_whole_range_of_times_is_kept(void **state)
{
    (void)state;
    static const int64_t times[] = {INT64_MIN + 1, -1, 0, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(dialects) - 1; i++) {
        struct spur_writer *writer = start(dialects[i]);
        for (size_t j = 0; j < COUNT_OF(times); j++)
            add(writer, RECORD(.name = "e", .time_ns = times[j]));
        struct spur_reader *reader = finish_and_read(writer, dialects[i]);
        for (size_t j = 0; j < COUNT_OF(times); j++)
            expect(reader, "e", times[j]);
        expect_end(reader);
    }
}

static void wrong_usage_does_nothing(void **state)
{
    (void)state;
    struct spur_field endless = {"a", SPUR_KIND_ARRAY, 1, .as.items = &endless};
    const struct spur_field fields[] = {
        {NULL, SPUR_KIND_BOOL, .count = 0},        {"a", SPUR_KIND_VARIANT, .count = 0},
        {"a", SPUR_KIND_BLOB, .count = 1},         {"a", SPUR_KIND_STRUCT, .count = 1},
        {"a", SPUR_KIND_WIDE_INTEGER, .count = 0}, endless};
    const struct spur_record *records[] = {
        NULL,
        RECORD(.time_ns = 9),
        RECORD(.name = "e", .time_ns = 4),
        RECORD(.name = "e", .time_ns = 9, .flags = 4),
        RECORD(.name = "e", .time_ns = 9, .level = 8, .flags = SPUR_RECORD_HAS_LEVEL),
        RECORD(.name = "e", .time_ns = 9, .field_count = 1)};
    struct spur_writer *writer = start("heph");
    add(writer, RECORD(.name = "first", .time_ns = 5));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        assert_int_equal(spur_writer_write(writer,
                                           RECORD(.name = "e", .time_ns = 9, .fields = &fields[i],
                                                  .field_count = 1),
                                           NULL),
                         SPUR_EUSAGE);
    for (size_t i = 0; i < COUNT_OF(records); i++)
        assert_int_equal(spur_writer_write(writer, records[i], NULL), SPUR_EUSAGE);
    assert_int_equal(spur_writer_write_loss(writer, NULL, 1, 8, 7, NULL), SPUR_EUSAGE);
    add(writer, RECORD(.name = "second", .time_ns = 5));
    struct spur_reader *reader = finish_and_read(writer, "heph");
    expect(reader, "first", 5);
    expect(reader, "second", 5);
    expect_end(reader);
}

static void wrong_options_are_refused(void **state)
{
    (void)state;
    const struct spur_writer_options *options[] = {
        OPTIONS(.format = "nothing"), OPTIONS(.format = "text"), OPTIONS(.compression = "rar"),
        OPTIONS(.format = "heph", .checksum = "md5")};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        assert_null(spur_writer_open("out", options[i], &error));
        assert_int_equal(error.code, SPUR_EUSAGE);
    }
    assert_null(spur_writer_open(NULL, NULL, NULL));
    assert_null(spur_writer_open("out", OPTIONS(.key_path = "missing"), NULL));
    assert_int_equal(access("out", F_OK), -1);
}

static void a_failure_is_final_and_leaves_nothing(void **state)
{
    (void)state;
    struct spur_writer *writer = start("ctf1.6");
    assert_int_equal(spur_writer_write(writer, RECORD(.name = "e", .time_ns = -1), NULL),
                     SPUR_EUNSUPPORTED);
    assert_int_equal(spur_writer_write(writer, RECORD(.name = "e"), NULL), SPUR_EUNSUPPORTED);
    assert_int_equal(spur_writer_finish(writer, NULL), SPUR_EUNSUPPORTED);
    spur_writer_close(writer);
    assert_int_equal(access("ctf1.6", F_OK), -1);
}

static void only_a_finished_trace_replaces_another(void **state)
{
    (void)state;
    scratch_write("key", "0123456789abcdef0123456789abcdef", 32);
    struct spur_writer *writer = spur_writer_open(
        "out", OPTIONS(.compression = "zstd", .checksum = "sha1", .key_path = "key"), NULL);
    add(writer, RECORD(.name = "old"));
    assert_int_equal(spur_writer_finish(writer, NULL), 0);
    assert_int_equal(spur_writer_write(writer, RECORD(.name = "late"), NULL), SPUR_EUSAGE);
    spur_writer_close(writer);
    assert_null(spur_writer_open("out", NULL, NULL));

    writer = spur_writer_open("out", OPTIONS(.flags = SPUR_WRITER_REPLACE), NULL);
    add(writer, RECORD(.name = "unfinished"));
    spur_writer_close(writer);
    struct spur_reader *reader =
        spur_reader_open((const char *[]){"out"}, 1,
                         &(struct spur_reader_options){.size = sizeof(struct spur_reader_options),
                                                       .key_path = "key"},
                         NULL);
    expect(reader, "old", 0);
    expect_end(reader);

    writer = spur_writer_open("out", OPTIONS(.flags = SPUR_WRITER_REPLACE), NULL);
    add(writer, RECORD(.name = "new"));
    reader = finish_and_read(writer, "out");
    expect(reader, "new", 0);
    expect_end(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_scratch(every_part_of_a_record_is_kept),
        test_in_scratch(spans_become_two_events_in_order),
        test_in_scratch(a_loss_is_kept_even_with_no_event),
        test_in_scratch(the_whole_range_of_times_is_kept),
        test_in_scratch(wrong_usage_does_nothing),
        test_in_scratch(wrong_options_are_refused),
        test_in_scratch(a_failure_is_final_and_leaves_nothing),
        test_in_scratch(only_a_finished_trace_replaces_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
