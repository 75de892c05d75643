/*
 * Adds up every number in a trace, in time order, through the reading API.
 *
 *     cc sum.c $(pkg-config --cflags --libs spur) -o sum
 *     ./sum TRACE [FROM_NS]
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <spur/spur.h>

struct totals {
    uint64_t integers; /* modulo 2^64 */
    double floats;
    uint64_t text_bytes;
};

static void add_items(struct totals *totals, const struct spur_value *parent)
{
    const struct spur_value *value = parent->as.items, *end = value + parent->count;
    for (; value < end; value++) {
        if (value->kind == SPUR_KIND_UNSIGNED || value->kind == SPUR_KIND_SIGNED)
            totals->integers += value->as.u64;
        else if (value->kind == SPUR_KIND_STRING)
            totals->text_bytes += value->count;
        else if (value->kind == SPUR_KIND_FLOAT)
            totals->floats += value->as.f64;
        else if (value->kind == SPUR_KIND_STRUCT || value->kind == SPUR_KIND_ARRAY ||
                 value->kind == SPUR_KIND_VARIANT)
            add_items(totals, value);
    }
}

static void show_notice(const struct spur_notice *notice, void *user)
{
    (void)user;
    fprintf(stderr, "%s\n", notice->message);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: sum TRACE [FROM_NS]\n", stderr);
        return 2;
    }
    const char *path = argv[1];
    struct spur_reader_options options = {.size = sizeof options, .on_notice = show_notice};
    struct spur_error error;
    struct spur_reader *reader = spur_reader_open(&path, 1, &options, &error);
    int status = reader ? 0 : error.code;
    if (reader && argc == 3)
        status = spur_reader_seek(reader, strtoll(argv[2], NULL, 10), &error);

    if (status == 0) {
        struct totals totals = {0};
        uint64_t events = 0;
        const struct spur_event *event;
        while ((status = spur_reader_next(reader, &event, &error)) > 0) {
            events++;
            add_items(&totals, spur_event_context(event));
            add_items(&totals, spur_event_fields(event));
        }
        printf("%" PRIu64 " events; integers %" PRIu64 ", floats %g, bytes of text %" PRIu64 "\n",
               events, totals.integers, totals.floats, totals.text_bytes);
    }
    spur_reader_close(reader);
    if (status < 0)
        fprintf(stderr, "sum: %s\n", error.message);
    return status < 0;
}
