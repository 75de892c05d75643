#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/buffer.h"
#include "scratch.h"
#include "spur/arrow.h"
#include "spur/spur.h"

#define TYPES                                              \
    "/* CTF 1.8 */ typealias integer { size = 8; } := u8;" \
    "typealias integer { size = 64; } := u64;"             \
    "trace { major = 1; minor = 8; byte_order = le; };"

static const char tick_metadata[] =
    TYPES "clock { name = c; absolute = true; };"
          "stream { event.header := struct { u64 timestamp; };"
          "  packet.context := struct { u64 packet_size; u64 timestamp_begin; u64 timestamp_end;"
          "    u64 events_discarded; u64 packet_seq_num; }; };"
          "event { name = tick; fields := struct { u64 n; }; };";

enum {
    HEAD_BYTES = 40,
    TICK_BYTES = 16,
};

static void add_word(struct buffer *out, uint64_t word)
{
    buffer_append(out, &(uint64_t){htole64(word)}, sizeof word);
}

/* Each event's field repeats its time. */
static void add_packet(struct buffer *out, uint64_t first, uint64_t step, uint64_t count,
                       uint64_t discarded, uint64_t sequence)
{
    add_word(out, 8 * (HEAD_BYTES + count * TICK_BYTES));
    add_word(out, first);
    add_word(out, first + (count - 1) * step);
    add_word(out, discarded);
    add_word(out, sequence);
    for (uint64_t i = 0; i < 2 * count; i++)
        add_word(out, first + i / 2 * step);
}

static void write_metadata(const char *directory, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "%s/metadata", directory);
    mkdir(directory, 0700);
    scratch_write(path, text, strlen(text));
}

static void write_ticks(const char *path, uint64_t first, uint64_t step, uint64_t packets,
                        uint64_t each)
{
    struct buffer data = {0};
    for (uint64_t i = 0; i < packets; i++)
        add_packet(&data, first + i * each * step, step, each, 0, i);
    scratch_write(path, data.data, data.size);
    buffer_free(&data);
}

static struct spur_reader *open_one(const char *path, const struct spur_reader_options *options)
{
    struct spur_reader *reader = spur_reader_open(&path, 1, options, NULL);
    assert_non_null(reader);
    return reader;
}

static const struct spur_event *next(struct spur_reader *reader)
{
    const struct spur_event *event;
    assert_int_equal(spur_reader_next(reader, &event, NULL), 1);
    return event;
}

static void expect_ticks(struct spur_reader *reader, int64_t first, int64_t end)
{
    for (int64_t time_ns = first; time_ns < end; time_ns++) {
        const struct spur_event *event = next(reader);
        assert_int_equal(spur_event_time(event), time_ns);
        assert_int_equal(spur_event_get(event, "n")->as.u64, time_ns);
    }
}

static void expect_end(struct spur_reader *reader, int code, struct spur_error *error)
{
    const struct spur_event *event;
    assert_int_equal(spur_reader_next(reader, &event, error), code);
    assert_int_equal(spur_reader_next(reader, &event, NULL), code);
}

static void fields_are_found_by_name_and_position(void **state)
{
    (void)state;
    write_metadata("t",
                   TYPES "stream { packet.context := struct { u8 cpu; };"
                         "  event.context := struct { u8 tid; }; };"
                         "event { name = \"a:b\"; loglevel = 12; context := struct { u8 both; };"
                         "  fields := struct { u8 both; enum : u8 { x, y, low = 0 ... 5 } tag;"
                         "    variant <tag> { u8 x; string y; } choice; u8 list[2]; }; };");
    scratch_write("t/s", "\1\2\3\4\1hi\0\5\6", 10);
    struct spur_reader *reader = open_one("t", NULL);
    const struct spur_event *event = next(reader);
    assert_string_equal(spur_event_name(event), "a:b");
    assert_string_equal(spur_event_trace(event), "t");
    assert_string_equal(spur_event_stream(event), "s");
    assert_int_equal(spur_event_level(event), 7);
    assert_int_equal(spur_event_time(event), SPUR_NO_TIME);

    const struct spur_value *context = spur_event_context(event);
    assert_int_equal(context->count, 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(spur_value_at(context, i)->as.u64, i + 1);
    assert_string_equal(spur_value_name(context, 1), "tid");
    assert_int_equal(spur_event_get(event, "both")->as.u64, 4);
    assert_int_equal(spur_event_get(event, "cpu")->as.u64, 1);
    assert_null(spur_event_get(event, "missing"));

    const struct spur_value *fields = spur_event_fields(event), *tag = spur_value_at(fields, 1);
    assert_string_equal(spur_value_label(tag, 0), "y");
    assert_string_equal(spur_value_label(tag, 1), "low");
    assert_null(spur_value_label(tag, 2));
    const struct spur_value *choice = spur_value_get(fields, "choice");
    assert_string_equal(spur_value_name(choice, 0), "y");
    assert_int_equal(spur_value_at(choice, 0)->count, 2);
    assert_memory_equal(spur_value_at(choice, 0)->as.text, "hi", 2);
    const struct spur_value *list = spur_value_get(fields, "list");
    assert_int_equal(spur_value_at(list, 1)->as.u64, 6);

    assert_null(spur_value_at(list, 2));
    assert_null(spur_value_at(tag, 0));
    assert_null(spur_value_at(NULL, 0));
    assert_null(spur_value_get(list, "x"));
    assert_null(spur_value_get(NULL, "x"));
    assert_null(spur_value_name(list, 0));
    assert_null(spur_value_name(fields, 4));
    assert_null(spur_value_label(fields, 0));
    assert_null(spur_value_label(NULL, 0));

    assert_int_equal(spur_reader_seek(reader, 0, NULL), 0);
    expect_end(reader, 0, NULL);
    assert_int_equal(spur_reader_seek(reader, SPUR_NO_TIME, NULL), 0);
    assert_string_equal(spur_event_name(next(reader)), "a:b");
    spur_reader_close(reader);
}

static void long_traces_merge_and_seek_on_any_threads(void **state)
{
    (void)state;
    enum {
        COUNT = 300000
    };
    write_metadata("t", tick_metadata);
    write_ticks("t/even", 0, 2, 150, 1000);
    write_ticks("t/odd", 1, 2, 3, 50000);
    for (uint64_t threads = 1; threads <= 3; threads++) {
        struct spur_reader_options options = {.size = sizeof options, .threads = threads};
        struct spur_reader *reader = open_one("t", &options);
        expect_ticks(reader, 0, COUNT);
        expect_end(reader, 0, NULL);
        static const int64_t targets[] = {200001, 5, 132000, 131999, COUNT - 1, -7, COUNT, 1};
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            assert_int_equal(spur_reader_seek(reader, targets[i], NULL), 0);
            expect_ticks(reader, MAX(targets[i], 0), MIN(targets[i] + 30000, COUNT));
            if (targets[i] + 30000 >= COUNT)
                expect_end(reader, 0, NULL);
        }
        spur_reader_close(reader);
    }
}

static void log_notice(const struct spur_notice *notice, void *log)
{
    static const char *const kinds[] = {"warning", "error", "events", "packets"};
    buffer_printf(log, "%s", kinds[notice->kind]);
    if (notice->begin_ns != SPUR_NO_TIME)
        buffer_printf(log, ":%d:%d-%d", (int)notice->count, (int)notice->begin_ns,
                      (int)notice->end_ns);
    buffer_puts(log, " ");
}

static void expect_log(struct spur_reader *reader, struct buffer *log, const char *expected)
{
    const struct spur_event *event;
    while (spur_reader_next(reader, &event, NULL) > 0)
        buffer_printf(log, "%d ", (int)spur_event_time(event));
    buffer_append(log, "", 1);
    assert_string_equal(log->data, expected);
    buffer_free(log);
}

static void notices_come_in_their_place_and_damage_ends_with_a_code(void **state)
{
    (void)state;
    struct buffer data = {0}, log = {0};
    add_packet(&data, 10, 1, 2, 0, 0);
    add_packet(&data, 20, 1, 2, 5, 3);
    add_packet(&data, 19, 1, 3, 5, 4);
    write_metadata("t", tick_metadata);
    scratch_write("t/s", data.data, data.size - 1);
    buffer_free(&data);
    struct spur_reader_options options = {
        .size = sizeof options, .on_notice = log_notice, .user = &log};
    struct spur_reader *reader = open_one("t", &options);
    for (int pass = 0; pass < 2; pass++) {
        expect_log(reader, &log, "10 11 events:5:11-21 packets:2:11-20 20 21 warning 19 20 error ");
        struct spur_error error;
        expect_end(reader, SPUR_EINVALID, &error);
        assert_int_equal(error.code, SPUR_EINVALID);
        assert_ptr_equal(strstr(error.message, "t/s: byte 231: the file ends"), error.message);
        assert_int_equal(spur_reader_seek(reader, SPUR_NO_TIME, NULL), 0);
    }
    spur_reader_close(reader);
}

static void a_file_that_shrinks_is_an_error(void **state)
{
    (void)state;
    write_metadata("t", tick_metadata);
    write_ticks("t/s", 0, 1, 2, 10);
    struct spur_reader *reader = open_one("t", NULL);
    assert_int_equal(truncate("t/s", 0), 0);
    assert_int_equal(spur_reader_seek(reader, SPUR_NO_TIME, NULL), 0);
    expect_end(reader, SPUR_EIO, NULL);
    spur_reader_close(reader);
}

static void captures_are_described_and_shifted(void **state)
{
    (void)state;
    scratch_write("description", tick_metadata, strlen(tick_metadata));
    write_ticks("a", 10, 10, 1, 2);
    write_ticks("b", 10, 10, 1, 2);
    struct buffer log = {0};
    struct spur_reader_options options = {.size = sizeof options,
                                          .on_notice = log_notice,
                                          .user = &log,
                                          .shifts_ns = (const int64_t[]){5, 0, -12},
                                          .metadata_path = "description"};
    struct spur_reader *reader =
        spur_reader_open((const char *[]){"b", "missing", "a"}, 3, &options, NULL);
    assert_non_null(reader);
    expect_log(reader, &log, "error -2 8 15 25 ");
    expect_end(reader, SPUR_EIO, NULL);
    spur_reader_close(reader);
}

static int refusal(const char *path, const void *options)
{
    struct spur_error error = {0};
    spur_reader_close(spur_reader_open(&path, path != NULL, options, &error));
    return error.code;
}

static void opening_says_why_it_fails(void **state)
{
    (void)state;
    assert_int_equal(refusal(NULL, NULL), SPUR_EUSAGE);
    assert_int_equal(refusal("missing", NULL), SPUR_EIO);
    assert_int_equal(refusal(".", NULL), SPUR_EINVALID);
    write_metadata("t", "trace {");
    assert_int_equal(refusal("t", NULL), SPUR_EINVALID);
    assert_null(spur_reader_open((const char *[]){"t"}, 1, NULL, NULL));
}

static void options_may_be_older_or_newer(void **state)
{
    (void)state;
    write_metadata("t", tick_metadata);
    struct {
        struct spur_reader_options known;
        uint64_t unknown;
    } options = {0};
    assert_int_equal(refusal("t", &options), SPUR_EUSAGE);
    options.known.size = sizeof options;
    assert_int_equal(refusal("t", &options), 0);
    options.unknown = 1;
    assert_int_equal(refusal("t", &options), SPUR_EUNSUPPORTED);
    options.known.size = offsetof(struct spur_reader_options, metadata_path);
    options.known.metadata_path = "beyond the size";
    assert_int_equal(refusal("t", &options), 0);
}

static void count_gap(const struct spur_notice *notice, void *user)
{
    unsigned *counts = user;
    assert_int_equal(notice->count, 0);
    counts[notice->kind]++;
}

static int read_to_end(const char *path, unsigned counts[static SPUR_NOTICE_LOST_PACKETS + 1])
{
    struct spur_reader *reader =
        open_one(path, &(struct spur_reader_options){sizeof(struct spur_reader_options),
                                                     .on_notice = count_gap, .user = counts});
    const struct spur_event *event;
    int status;
    while ((status = spur_reader_next(reader, &event, NULL)) > 0)
        continue;
    spur_reader_close(reader);
    return status;
}

static void what_a_written_trace_lacks_is_told_once(void **state)
{
    (void)state;
    struct spur_writer *writer = spur_writer_open("written", NULL, NULL);
    struct spur_record record = {.size = sizeof record, .name = "tick", .time_ns = 10};
    assert_int_equal(spur_writer_write(writer, &record, NULL), 0);
    assert_int_equal(spur_writer_write_loss(writer, NULL, 0, 20, 30, NULL), 0);
    assert_int_equal(spur_writer_finish(writer, NULL), 0);
    spur_writer_close(writer);

    unsigned counts[SPUR_NOTICE_LOST_PACKETS + 1] = {0};
    assert_int_equal(read_to_end("written", counts), 0);
    assert_int_equal(counts[SPUR_NOTICE_LOST_EVENTS], 1);
    assert_int_equal(counts[SPUR_NOTICE_ERROR], 0);

    assert_int_equal(unlink("written/stream"), 0);
    assert_int_equal(unlink("written/index/stream.idx"), 0);
    assert_int_equal(read_to_end("written", counts), SPUR_EINVALID);
    assert_int_equal(counts[SPUR_NOTICE_ERROR], 1);
}

/* Two threads take turns: each record is a span of 5, with a request and its reply inside. */
static void write_work(const char *path)
{
    struct spur_writer *writer = spur_writer_open(path, NULL, NULL);
    static const char *const names[] = {"work", "request", "reply"};
    for (int64_t i = 0; i < 30; i++) {
        const struct spur_field id = {"id", SPUR_KIND_UNSIGNED, .as.u64 = (uint64_t)i / 3};
        const struct spur_field context[] = {
            {"vpid", SPUR_KIND_SIGNED, .as.i64 = 7},
            {"vtid", SPUR_KIND_SIGNED, .as.i64 = 8 + i / 3 % 2},
        };
        const struct spur_record record = {sizeof record,
                                           names[i % 3],
                                           100 + i / 3 * 10 + i % 3,
                                           &id,
                                           1,
                                           context,
                                           2,
                                           .duration_ns = 5,
                                           .flags = i % 3 ? 0 : SPUR_RECORD_HAS_DURATION};
        assert_int_equal(spur_writer_write(writer, &record, NULL), 0);
    }
    assert_int_equal(spur_writer_finish(writer, NULL), 0);
    spur_writer_close(writer);
}

static void options_select_and_fold(void **state)
{
    (void)state;
    write_work("work");
    const struct spur_pair pair = {"request", "reply", .keys = {"id"}};
    struct spur_reader_options options = {.size = sizeof options,
                                          .begin = "+10ns",
                                          .end = "+61ns",
                                          .names = (const char *[]){"work", "req*"},
                                          .name_count = 2,
                                          .where = "event.thread == 8",
                                          .pairs = &pair,
                                          .pair_count = 1,
                                          .flags = SPUR_READER_SPANS | SPUR_READER_THREADS};
    struct spur_reader *reader = open_one("work", &options);
    const struct spur_event *event;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 6; i++) {
            assert_int_equal(spur_reader_next(reader, &event, NULL), 1);
            assert_int_equal(spur_event_time(event), 120 + i / 2 * 20 + i % 2);
            assert_int_equal(spur_event_duration(event)->as.u64, i % 2 ? 1 : 5);
            assert_int_equal(spur_event_thread(event)->process, 7);
            assert_int_equal(spur_reader_spans(reader, NULL)->names[0]->total_ns, 15);
        }
        assert_int_equal(spur_reader_next(reader, &event, NULL), 0);
        assert_int_equal(spur_reader_seek(reader, SPUR_NO_TIME, NULL), 0);
    }
    spur_reader_close(reader);

    struct spur_error error;
    options.where = "id >";
    assert_null(spur_reader_open(&(const char *){"work"}, 1, &options, &error));
    assert_int_equal(error.code, SPUR_EUSAGE);
    assert_non_null(strstr(error.message, "where: column 5"));
}

static void classes_threads_and_spans_are_listed(void **state)
{
    (void)state;
    static const char *const paths[] = {"work", "work.json"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        write_work(paths[i]);
        struct spur_reader *reader = open_one(paths[i], NULL);
        size_t replies = 0;
        for (const struct spur_class *const *class = spur_reader_classes(reader, NULL); *class;
             class ++)
            replies += strncmp((*class)->name, "reply", 5) == 0 && (*class)->field_count == 1 &&
                       strcmp((*class)->field_names[0], "id") == 0;
        assert_int_equal(replies, 1);
        const struct spur_thread *const *threads = spur_reader_threads(reader, NULL);
        assert_int_equal(threads[0]->number, 8);
        assert_int_equal(threads[1]->number, 9);
        assert_null(threads[2]);
        const struct spur_spans *spans = spur_reader_spans(reader, NULL);
        assert_string_equal(spans->names[0]->name, "work");
        assert_int_equal(spans->names[0]->count, 10);
        assert_int_equal(spans->names[0]->p50_ns, 5);
        assert_null(spans->names[1]);
        assert_true(spans->complete);
        spur_reader_close(reader);
    }
}

static void events_tell_their_scopes_owners_and_ticks(void **state)
{
    (void)state;
    write_metadata("t",
                   TYPES "clock { name = c; freq = 1000; };"
                         "typealias integer { size = 8; map = clock.c.value; } := stamp;"
                         "stream { packet.context := struct { u8 cpu_id; };"
                         "  event.header := struct { stamp timestamp; };"
                         "  event.context := struct { u8 vtid; }; };"
                         "event { name = e; fields := struct { enum : u8 { x } tag; u8 n; }; };");
    scratch_write("t/s",
                  "\3"
                  "\5\7\1\2"
                  "\6\7\0\2",
                  9);
    struct spur_reader *reader = open_one("t", NULL);
    const struct spur_event *event = next(reader);
    int64_t number;
    assert_int_equal(spur_event_ticks(event), 5);
    assert_int_equal(spur_event_time(event), 5000000);
    assert_true(spur_event_owner(event, SPUR_OWNER_THREAD, &number) && number == 7);
    assert_true(spur_event_owner(event, SPUR_OWNER_CPU, &number) && number == 3);
    assert_false(spur_event_owner(event, SPUR_OWNER_PROCESS, &number));
    assert_null(spur_event_scope(event, SPUR_SCOPE_SPECIFIC));
    assert_int_equal(spur_event_scope(event, SPUR_SCOPE_PAYLOAD)->count, 2);
    assert_true(spur_value_is_labelled(spur_event_get(event, "tag")));
    assert_null(spur_value_label(spur_event_get(event, "tag"), 0));
    assert_false(spur_value_is_labelled(spur_event_get(event, "n")));
    size_t class_number = spur_event_class_number(event);
    assert_true(class_number && spur_event_class_number(next(reader)) == class_number);
    spur_reader_close(reader);
}

/* It closes the table first, since a stream may outlast that. */
static uint64_t sum_last_column(struct spur_table *table)
{
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    uint64_t sum = 0;
    assert_int_equal(spur_table_stream(table, &stream, NULL), 0);
    spur_table_close(table);
    for (; stream.get_next(&stream, &batch) == 0 && batch.release; batch.release(&batch)) {
        const struct ArrowArray *column = batch.children[batch.n_children - 1];
        for (int64_t i = 0; i < batch.length; i++)
            sum += ((const uint64_t *)column->buffers[1])[column->offset + i];
    }
    stream.release(&stream);
    return sum;
}

static void take_table(const char *name, struct spur_table *table, void *sum)
{
    assert_string_equal(name, "tick");
    *(uint64_t *)sum += sum_last_column(table);
}

static void tables_have_the_selected_rows(void **state)
{
    (void)state;
    const char *path = "t";
    uint64_t sum = 0;
    write_metadata(path, tick_metadata);
    write_ticks("t/s", 1, 1, 10, 100);
    const struct spur_reader_options selection = {sizeof selection, .where = "n <= 100",
                                                  .user = &sum};
    struct spur_table_options options = {sizeof options, .columns = (const char *const[]){"n"},
                                         .column_count = 1};
    assert_int_equal(sum_last_column(spur_table_open(&path, 1, &selection, &options, NULL)), 5050);
    assert_int_equal(spur_table_read_all(&path, 1, &selection, take_table, NULL), 0);
    assert_int_equal(sum, 5050);
    struct spur_error error;
    options.columns = (const char *const[]){"m"};
    assert_null(spur_table_open(&path, 1, NULL, &options, &error));
    assert_int_equal(error.code, SPUR_EUSAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_scratch(fields_are_found_by_name_and_position),
        test_in_scratch(long_traces_merge_and_seek_on_any_threads),
        test_in_scratch(notices_come_in_their_place_and_damage_ends_with_a_code),
        test_in_scratch(a_file_that_shrinks_is_an_error),
        test_in_scratch(captures_are_described_and_shifted),
        test_in_scratch(opening_says_why_it_fails),
        test_in_scratch(options_may_be_older_or_newer),
        test_in_scratch(options_select_and_fold),
        test_in_scratch(classes_threads_and_spans_are_listed),
        test_in_scratch(events_tell_their_scopes_owners_and_ticks),
        test_in_scratch(tables_have_the_selected_rows),
        test_in_scratch(what_a_written_trace_lacks_is_told_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
