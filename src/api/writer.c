/* The public writer. Its records are a trace with no schema, stored as any other would be. */
#include <inttypes.h>

#include "api/sized.h"
#include "model/file_trace.h"
#include "model/formless.h"
#include "model/limits.h"
#include "query/storing.h"

struct spur_writer {
    struct file_trace source;
    struct trace *trace;
    struct storing storing;
    struct notices warnings;
    struct spur_writer_options options;
    struct table streams; /* by name */
    struct shape shape;
    struct arena values; /* of one record */
    int64_t latest_ns;
    struct spur_error failure; /* after which nothing more is written */
    bool is_finished;
};

static bool find_scheme(const char *name, const char *const *names, uint8_t *number,
                        struct spur_error *error)
{
    for (*number = 0; name && strcmp(names[*number], name) != 0;)
        if (!names[++*number])
            return fail(error, SPUR_EUSAGE, "\"%s\" is no known compression or checksum", name);
    return true;
}

static bool start(struct spur_writer *writer, const char *path,
                  const struct spur_writer_options *given, struct spur_error *error)
{
    const struct spur_writer_options *options = &writer->options;
    if (!file_trace_init(&writer->source, "records", &(struct location){.path = path ? path : ""}))
        return fail_memory(error);
    if (!sized_take(&writer->options, sizeof *options, given, "spur_writer_options", error))
        return false;
    if (!path || !*path)
        return fail(error, SPUR_EUSAGE, "no path was given");
    if (options->flags & ~(uint64_t)(SPUR_WRITER_REPLACE | SPUR_WRITER_NO_EPOCH))
        return fail(error, SPUR_EUNSUPPORTED, "a flag is newer than this library");
    const struct format *format =
        options->format ? format_named(options->format) : format_for_path(path);
    format = format || options->format ? format : format_named("ctf1");
    if (!format || !format->sink)
        return fail(error, SPUR_EUSAGE, "%s: a writer cannot store the format \"%s\"", path,
                    format ? format->name : options->format);
    writer->trace = &writer->source.trace;
    writer->trace->name = writer->trace->path;
    writer->trace->first_class_index = OWN_CLASS_INDEX + 1;
    writer->source.clock.from_epoch = !(options->flags & SPUR_WRITER_NO_EPOCH);
    writer->latest_ns = SPUR_NO_TIME + 1;
    struct write_request *request = &writer->storing.request;
    *request = (struct write_request){
        .name = writer->trace->path,
        .traces = &writer->trace,
        .trace_count = 1,
        .class_index_count = writer->trace->first_class_index + writer->trace->classes_to_come,
        .seal.key_path = options->key_path,
        .notices = &writer->warnings,
    };
    if (!find_scheme(options->compression, (const char *const[]){COMPRESSION_NAMES},
                     &request->seal.compression, error) ||
        !find_scheme(options->checksum, (const char *const[]){CHECKSUM_NAMES},
                     &request->seal.checksum, error))
        return false;
    if (!format->sink->takes_seals &&
        (request->seal.compression || request->seal.checksum || request->seal.key_path))
        return fail(error, SPUR_EUSAGE,
                    "%s: compression, checksums and keys are for CTF, not for %s", path,
                    format->name);
    struct output_terms terms = {.replace = options->flags & SPUR_WRITER_REPLACE};
    return storing_open(&writer->storing, format, terms, error) &&
           storing_start(&writer->storing, error);
}

struct spur_writer *spur_writer_open(const char *path, const struct spur_writer_options *options,
                                     struct spur_error *error)
{
    struct spur_writer *writer = calloc(1, sizeof *writer);
    if (writer ? start(writer, path, options, error) : fail_memory(error))
        return writer;
    spur_writer_close(writer);
    return NULL;
}

static const struct stream *find_stream(struct spur_writer *writer, const char *name)
{
    name = name ? name : "stream";
    void **slot = table_slot(&writer->streams, name, strlen(name));
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct stream stream = writer->source.stream;
    stream.id = writer->streams.count - 1;
    stream.name = arena_printf(&writer->streams.keys, "%s", name);
    return *slot = stream.name ? arena_copy(&writer->streams.keys, &stream, sizeof stream) : NULL;
}

/* The library's loops read whole words, so it cannot use the caller's memory in place. */
static bool take_bytes(struct arena *arena, const void *bytes, size_t size,
                       struct spur_value *value, struct spur_error *error)
{
    if (size && !bytes)
        return fail(error, SPUR_EUSAGE, "a field has a count and no bytes");
    if (size > LIMIT_EVENT_BYTES)
        return fail(error, SPUR_EUSAGE, "a field is past the limit of %d MiB",
                    LIMIT_EVENT_BYTES >> 20);
    value->count = (uint32_t)size;
    value->as.bytes = arena_copy(arena, size ? bytes : "", size);
    return value->as.bytes || fail_memory(error);
}

static bool take_value(struct arena *arena, const struct spur_field *field, unsigned depth,
                       struct spur_value *value, struct spur_error *error);

static bool take_items(struct arena *arena, const struct spur_field *field, unsigned depth,
                       struct spur_value *value, struct spur_error *error)
{
    bool is_struct = field->kind == SPUR_KIND_STRUCT;
    if (depth > LIMIT_NESTING_DEPTH || field->count > LIMIT_EVENT_VALUES)
        return fail(error, SPUR_EUSAGE, "a field is past the limit of %d levels or %d values",
                    LIMIT_NESTING_DEPTH, LIMIT_EVENT_VALUES);
    if (field->count && !field->as.items)
        return fail(error, SPUR_EUSAGE, "a field has a count and no items");
    struct spur_value *items = ARENA_ARRAY(arena, struct spur_value, field->count);
    struct member *members = ARENA_ARRAY(arena, struct member, is_struct ? field->count : 0);
    const struct spur_type type = {
        .kind = SPUR_KIND_STRUCT, .member_count = field->count, .members = members};
    if (!items || !members || (is_struct && !(value->type = arena_copy(arena, &type, sizeof type))))
        return fail_memory(error);
    value->count = field->count;
    value->as.items = items;
    for (uint32_t i = 0; i < field->count; i++) {
        const char *name = field->as.items[i].name;
        if (is_struct && !name)
            return fail(error, SPUR_EUSAGE, "a field has no name");
        if (is_struct &&
            !(members[i] = (struct member){arena_string(arena, name, strlen(name)), &any_type})
                 .name)
            return fail_memory(error);
        if (!take_value(arena, &field->as.items[i], depth + 1, &items[i], error))
            return false;
    }
    return true;
}

static bool take_value(struct arena *arena, const struct spur_field *field, unsigned depth,
                       struct spur_value *value, struct spur_error *error)
{
    if (field->kind > SPUR_KIND_ARRAY)
        return fail(error, SPUR_EUSAGE, "a field has the kind %" PRIu32 ", which cannot be written",
                    field->kind);
    if (field->kind == SPUR_KIND_WIDE_INTEGER &&
        (field->count == 0 || field->count > LIMIT_SCALAR_BITS / 8))
        return fail(error, SPUR_EUSAGE, "a wide integer must have 1 to %d bytes",
                    LIMIT_SCALAR_BITS / 8);
    *value = plain_value(field->kind);
    if (field->kind >= SPUR_KIND_STRUCT)
        return take_items(arena, field, depth, value, error);
    if (field->kind == SPUR_KIND_STRING)
        return take_bytes(arena, field->as.text, field->as.text ? strlen(field->as.text) : 0, value,
                          error);
    if (field->kind > SPUR_KIND_STRING)
        return take_bytes(arena, field->as.bytes, field->count, value, error);
    value->as.u64 = field->kind == SPUR_KIND_BOOL ? field->as.u64 != 0 : field->as.u64;
    return true;
}

static bool take_scope(struct spur_writer *writer, const struct spur_field *fields, size_t count,
                       bool is_context, struct spur_value *values, struct spur_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!fields || !fields[i].name)
            return fail(error, SPUR_EUSAGE, "a field has no name");
        if (!take_value(&writer->values, &fields[i], 1, &values[i], error))
            return false;
        (is_context ? shape_add_context : shape_add_field)(
            &writer->shape, fields[i].name, strlen(fields[i].name),
            values[i].kind >= SPUR_KIND_WIDE_INTEGER ? &any_type : values[i].type);
    }
    return true;
}

static bool check_time(const struct spur_writer *writer, int64_t time_ns, struct spur_error *error)
{
    return time_ns >= writer->latest_ns ||
           fail(error, SPUR_EUSAGE,
                "%s: the time %" PRId64 " comes after %" PRId64 "; write in order of time",
                writer->trace->path, time_ns, writer->latest_ns);
}

static bool write_record(struct spur_writer *writer, const struct spur_record *given,
                         struct spur_error *error)
{
    struct spur_record from = {0};
    if (!sized_take(&from, sizeof from, given, "spur_record", error) ||
        !check_time(writer, from.time_ns, error))
        return false;
    bool has_level = from.flags & SPUR_RECORD_HAS_LEVEL,
         has_duration = from.flags & SPUR_RECORD_HAS_DURATION;
    if (!from.name || (has_level && from.level > SYSLOG_DEBUG) ||
        MAX(from.field_count, from.context_count) > LIMIT_EVENT_VALUES ||
        from.flags & ~(uint32_t)(SPUR_RECORD_HAS_LEVEL | SPUR_RECORD_HAS_DURATION))
        return fail(error, SPUR_EUSAGE,
                    "a record needs a name, known flags, a level from 0 to 7 and at most %d fields",
                    LIMIT_EVENT_VALUES);
    arena_reset(&writer->values);
    size_t count = from.context_count + from.field_count;
    struct spur_value *frame = ARENA_ARRAY(&writer->values, struct spur_value, count + 2);
    if (!frame)
        return fail_memory(error);
    shape_start(&writer->shape, from.name, strlen(from.name),
                has_level ? (int)from.level : NO_LEVEL,
                (has_duration ? WITH_DURATION : 0) | (from.message ? WITH_MESSAGE : 0));
    frame[count] = plain_value(SPUR_KIND_UNSIGNED);
    frame[count].as.u64 = from.duration_ns;
    const struct spur_field message = {.kind = SPUR_KIND_STRING, .as.text = from.message};
    if (!take_scope(writer, from.context, from.context_count, true, frame, error) ||
        !take_scope(writer, from.fields, from.field_count, false, frame + from.context_count,
                    error) ||
        !take_value(&writer->values, &message, 1, &frame[count + has_duration], error))
        return false;
    struct record record = {
        .class = shapes_find(&writer->source.shapes, &writer->shape, &writer->values),
        .stream = find_stream(writer, from.stream),
        .time_ns = from.time_ns,
        .frame = frame};
    writer->latest_ns = from.time_ns;
    return record.class && record.stream ? storing_add(&writer->storing, &record, error)
                                         : fail_memory(error);
}

static bool write_loss(struct spur_writer *writer, const char *stream, struct spur_notice shown,
                       struct spur_error *error)
{
    if (!check_time(writer, shown.begin_ns, error))
        return false;
    if (shown.end_ns < shown.begin_ns)
        return fail(error, SPUR_EUSAGE, "a loss ends before it begins");
    struct notice loss = {.shown = shown, .stream = find_stream(writer, stream)};
    writer->latest_ns = shown.begin_ns;
    return loss.stream ? storing_add_loss(&writer->storing, &loss, error) : fail_memory(error);
}

static bool can_go_on(struct spur_writer *writer)
{
    return !writer->failure.code &&
           (!writer->is_finished || fail(&writer->failure, SPUR_EUSAGE, "the writer is finished"));
}

static int outcome(struct spur_writer *writer, bool succeeded, struct spur_error *error)
{
    int code = succeeded ? 0 : writer->failure.code;
    if (code && error)
        *error = writer->failure;
    writer->failure.code = code == SPUR_EUSAGE ? 0 : code;
    return code;
}

int spur_writer_write(struct spur_writer *writer, const struct spur_record *record,
                      struct spur_error *error)
{
    return outcome(writer, can_go_on(writer) && write_record(writer, record, &writer->failure),
                   error);
}

int spur_writer_write_loss(struct spur_writer *writer, const char *stream, uint64_t count,
                           int64_t begin_ns, int64_t end_ns, struct spur_error *error)
{
    struct spur_notice loss = {SPUR_NOTICE_LOST_EVENTS, "events were lost", count, begin_ns,
                               end_ns};
    return outcome(writer, can_go_on(writer) && write_loss(writer, stream, loss, &writer->failure),
                   error);
}

int spur_writer_finish(struct spur_writer *writer, struct spur_error *error)
{
    bool finished = can_go_on(writer) && storing_finish(&writer->storing, &writer->failure);
    writer->is_finished |= finished;
    for (size_t i = 0; finished && writer->options.on_notice && i < writer->warnings.list.count;
         i++)
        writer->options.on_notice(&writer->warnings.list.items[i].shown, writer->options.user);
    return outcome(writer, finished, error);
}

void spur_writer_close(struct spur_writer *writer)
{
    if (!writer)
        return;
    storing_close(&writer->storing);
    notices_free(&writer->warnings);
    table_free(&writer->streams);
    buffer_free(&writer->shape.key);
    arena_free(&writer->values);
    file_trace_free(&writer->source);
    free(writer);
}
