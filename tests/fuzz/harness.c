#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "query/conversion.h"
#include "query/exporting.h"
#include "query/query.h"
#include "query/tally.h"

/* A few bytes may rightly describe millions of values, and printing those finds nothing new. */
enum {
    MOST_EVENTS = 200,
    MOST_PRINTED_BYTES = 1 << 20,
};

static size_t printed_bytes;

void harness_abort(const char *condition, const char *detail)
{
    fprintf(stderr, "this does not hold: %s\n%s\n", condition, detail);
    abort();
}

void harness_write(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(fd >= 0 && file_write_all(fd, data, size));
    close(fd);
}

static bool is_control(const char *text, size_t at, size_t size)
{
    uint8_t byte = (uint8_t)text[at], next = at + 1 < size ? (uint8_t)text[at + 1] : 0;
    return byte < ' ' || byte == 0x7F || (byte == 0xC2 && next >= 0x80 && next < 0xA0);
}

void harness_check_line(const char *line)
{
    for (size_t at = 0, size = strlen(line); at < size; at++)
        if (is_control(line, at, size))
            harness_abort("a diagnostic is free of control characters", line);
}

static void check_notice(void *context, const struct notice *notice)
{
    (void)context;
    harness_check_line(notice->shown.message);
}

static bool discard(void *context, const char *data, size_t size, struct spur_error *error)
{
    (void)context, (void)data;
    return (printed_bytes += size) < MOST_PRINTED_BYTES || fail(error, SPUR_ELIMIT, "enough");
}

static bool check_text(void *context, const char *data, size_t size, struct spur_error *error)
{
    for (size_t at = 0; at < MIN(size, (size_t)MOST_PRINTED_BYTES); at++)
        require(data[at] == '\n' || !is_control(data, at, size));
    return discard(context, data, size, error);
}

void harness_print(const struct selection *selection, const char *format)
{
    const struct print_options options = {.on_terminal = true,
                                          .losses = true,
                                          .names = NAMES_PAYLOAD | NAMES_CONTEXT,
                                          .fields = 0x7F};
    struct print_job job = {
        selection, format_named(format)->open_printer, &options, 1, check_text, check_notice, NULL,
        NULL};
    struct spur_error error;
    printed_bytes = 0;
    require(print_events(&job, &error) || error.code == SPUR_ELIMIT);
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

/* Returns what a thorough check counts. */
static struct tally open_and_check(const char *path, const struct format *format, bool fixes_clocks,
                                   struct inputs *inputs)
{
    struct notices notices = {0};
    struct tally tally;
    struct input_request request = {.paths = &path,
                                    .path_count = 1,
                                    .threads = 1,
                                    .format = format,
                                    .key_path = access("key", F_OK) ? NULL : "key",
                                    .fixes_clocks = fixes_clocks};
    require(inputs_open(inputs, &request, &notices, NULL));
    struct selection selection = selection_of_all(inputs);
    selection.is_thorough = true;
    require(tally_events(&selection, 1, NULL, &tally, &notices) && inputs_measure(inputs, true));
    for (size_t i = 0; i < notices.list.count; i++)
        check_notice(NULL, &notices.list.items[i]);
    notices_free(&notices);
    return tally;
}

/* An exporter may need the tracks and spans that a query finds. */
static void export(const struct selection *all, const struct format *format,
                   struct spur_error *error)
{
    struct query query = {.implied_spans = format->spans,
                          .span_rules.tells_fates = format->exporter->shows_threads,
                          .has_limit = all->limit != NO_LIMIT,
                          .limit = all->limit};
    struct selection selection = selection_of_all(all->inputs);
    struct notices notices = {0};
    struct print_job job = {&selection, NULL, &(struct print_options){0}, 1, discard, check_notice,
                            NULL,       NULL};
    if (query_select(&query, (struct query_run){&selection, 1, &notices, NULL}, QUERY_WHOLE, error))
        export_events(&job, format->exporter, false, "out", "out", error);
    selection_free(&selection);
    notices_free(&notices);
    query_free(&query);
}

static void convert(const struct selection *selection, const struct format *format, uint64_t events)
{
    struct spur_error error = {0};
    struct conversion conversion = {.selection = selection,
                                    .format = format,
                                    .path = "out",
                                    .threads = 1,
                                    .on_notice = check_notice,
                                    .may_commit = always_commit,
                                    .should_stop = never_stop};
    if (format->exporter && (!format->exporter->is_directory || mkdir("out", 0700) == 0)) {
        export(selection, format, &error);
    } else if (format->sink && conversion_run(&conversion, &error)) {
        struct inputs written = {0};
        require(open_and_check("out", NULL, false, &written).events >= events);
        inputs_close(&written);
    }
    require(error.code != SPUR_ENOMEM);
    harness_check_line(error.message);
    directory_remove("out");
}

static bool count_decodable(void *count, unsigned worker, const struct event *events, size_t size,
                            struct notices *faults)
{
    (void)worker, (void)faults;
    for (const struct event *event = events; event < events + size; event++) {
        struct arena arena = {0};
        struct spur_value *frame =
            ARENA_ARRAY(&arena, struct spur_value, event->class->frame_size + 1);
        *(uint64_t *)count += event->class->decode(event, frame, &arena, NULL);
        arena_free(&arena);
    }
    return true;
}

static void read_as(const char *path, const struct format *format, size_t number)
{
    struct inputs inputs = {0};
    if (open_and_check(path, format, number % 7 == 0, &inputs).events) {
        struct selection selection = selection_of_all(&inputs);
        struct notices notices = {0};
        uint64_t decodable = 0;
        size_t format_count = 1;
        while (formats[format_count].name)
            format_count++;
        selection.limit = MOST_EVENTS;
        harness_print(&selection, number % 2 ? "text" : "jsonl");
        if (printed_bytes < MOST_PRINTED_BYTES / 16 &&
            tally_in_order(&selection, 1, &(struct visitor){count_decodable, &decodable},
                           &(struct tally){0}, &notices)) {
            selection.limit = decodable < MOST_EVENTS / 2 ? NO_LIMIT : MOST_EVENTS;
            convert(&selection, &formats[number / 2 % format_count], decodable);
        }
        notices_free(&notices);
    }
    inputs_close(&inputs);
}

void harness_read(const char *path, size_t number)
{
    read_as(path, NULL, number);
}

void harness_read_as(const char *format, const void *data, size_t size)
{
    harness_write("in", data, size);
    read_as("in", size % 5 ? format_named(format) : NULL, size);
}
