/* Written against release 1.1, and never changed. It passes each structure that has a size. */
#include <inttypes.h>
#include <stdio.h>

#include <spur/arrow.h>
#include <spur/control.h>
#include <spur/spur.h>
#include <spur/tracer.h>

SPUR_EVENT(old, count, SPUR_INFO, SPUR_U32(value));

static struct spur_error error;

static int record(const char *command)
{
    const struct spur_session_options options = {
        .size = sizeof options, .directory = "started", .program = command};
    struct spur_session *session =
        spur_session_start(&options, error.message, sizeof error.message);
    SPUR_EMIT(old, count, 7);
    int status = session ? spur_session_stop(session) : -1;
    spur_session_close(session);
    return status;
}

static int copy_event(const struct spur_event *event, struct spur_writer *writer)
{
    const struct spur_value *value = &spur_event_fields(event)->as.items[0];
    const struct spur_field field = {"value", value->kind, .as.u64 = value->as.u64};
    const struct spur_record copy = {.size = sizeof copy,
                                     .name = spur_event_name(event),
                                     .time_ns = spur_event_time(event),
                                     .fields = &field,
                                     .field_count = 1,
                                     .level = (uint32_t)spur_event_level(event),
                                     .flags = SPUR_RECORD_HAS_LEVEL};
    printf("%s %" PRIu64 "\n", copy.name, field.as.u64);
    return spur_writer_write(writer, &copy, &error);
}

static int copy_trace(const char *path)
{
    const struct spur_reader_options reading = {.size = sizeof reading, .threads = 1};
    const struct spur_writer_options writing = {.size = sizeof writing, .format = "ctf2"};
    struct spur_reader *reader = spur_reader_open(&path, 1, &reading, &error);
    struct spur_writer *writer = reader ? spur_writer_open("written", &writing, &error) : NULL;
    const struct spur_event *event;
    int status = writer ? 0 : error.code;
    if (status == 0)
        status = spur_reader_next(reader, &event, &error) > 0 ? copy_event(event, writer) : -1;
    if (status == 0)
        status = spur_writer_finish(writer, &error);
    spur_writer_close(writer);
    spur_reader_close(reader);
    return status;
}

static int check_table(const char *path)
{
    const struct spur_reader_options reading = {.size = sizeof reading, .where = "value == 7"};
    const struct spur_table_options options = {.size = sizeof options, .name = "old:count"};
    struct spur_table *table = spur_table_open(&path, 1, &reading, &options, &error);
    struct ArrowArrayStream stream;
    struct ArrowArray batch = {0};
    if (table && spur_table_stream(table, &stream, &error) == 0) {
        stream.get_next(&stream, &batch);
        stream.release(&stream);
    }
    spur_table_close(table);
    int status = batch.release && batch.length == 1 ? 0 : -1;
    if (batch.release)
        batch.release(&batch);
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 2 && record(argv[1]) == 0 && copy_trace("started") == 0 &&
        check_table("started") == 0)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
