/*
 * Builds a small trace from scratch, through the writing API.
 *
 *     cc write.c $(pkg-config --cflags --libs spur) -o write
 *     ./write OUT [FORMAT]
 */
#include <stdio.h>

#include <spur/spur.h>

#define START_NS INT64_C(1700000000000000000)
#define STEP_NS INT64_C(1000000)

static void show_notice(const struct spur_notice *notice, void *user)
{
    (void)user;
    fprintf(stderr, "%s\n", notice->message);
}

static int write_reading(struct spur_writer *writer, unsigned number, struct spur_error *error)
{
    const struct spur_field axes[] = {
        {.kind = SPUR_KIND_FLOAT, .as.f64 = 0.25 * number},
        {.kind = SPUR_KIND_FLOAT, .as.f64 = -9.75},
    };
    const struct spur_field fields[] = {
        {"number", SPUR_KIND_UNSIGNED, .as.u64 = number},
        {"sensor", SPUR_KIND_STRING, .as.text = number % 2 ? "left" : "right"},
        {"axes", SPUR_KIND_ARRAY, .count = 2, .as.items = axes},
    };
    const struct spur_record record = {
        .size = sizeof record,
        .name = "robot:reading",
        .time_ns = START_NS + number * STEP_NS,
        .fields = fields,
        .field_count = sizeof fields / sizeof *fields,
    };
    return spur_writer_write(writer, &record, error);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: write OUT [FORMAT]\n", stderr);
        return 2;
    }
    struct spur_writer_options options = {
        .size = sizeof options, .on_notice = show_notice, .format = argv[2]};
    struct spur_error error;
    struct spur_writer *writer = spur_writer_open(argv[1], &options, &error);
    int status = writer ? 0 : error.code;
    for (unsigned number = 0; number < 5 && status == 0; number++)
        status = write_reading(writer, number, &error);
    if (status == 0)
        status = spur_writer_finish(writer, &error);
    spur_writer_close(writer);
    if (status < 0)
        fprintf(stderr, "write: %s\n", error.message);
    return status < 0;
}
