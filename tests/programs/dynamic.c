/* Events that are declared at run time. */
#include <errno.h>
#include <pthread.h>

#include <spur/dynamic.h>

#include "scenario.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define VALUES(...) ((const union spur_dynamic_value[]){__VA_ARGS__})

enum color {
    RED,
    GREEN
};

SPUR_LABELS(color, RED, GREEN);
SPUR_EVENT(compiled, all, SPUR_WARNING, SPUR_I8(small), SPUR_STR(text), SPUR_X32(mask),
           SPUR_F32(ratio), SPUR_BOOL(flag), SPUR_ENUM(color, color), SPUR_ARRAY(I16, pair, 2),
           SPUR_SEQUENCE(I16, items), SPUR_TEXT(part), SPUR_BYTES(raw), SPUR_FIXED(I16, gain, 8),
           SPUR_F64(precise), SPUR_STR(last));
SPUR_EVENT(compiled, cells, SPUR_INFO, SPUR_I8(small), SPUR_STR(text), SPUR_X32(mask),
           SPUR_F32(ratio));
SPUR_SPAN_EVENT(compiled, job, SPUR_INFO, SPUR_I8(small), SPUR_STR(text));

static const struct spur_dynamic_label colors[] = {{"RED", 0, 0}, {"GREEN", 1, 1}};
static const struct spur_dynamic_field fields[] = {
    {"small", .scalar = SPUR_SCALAR_I8},
    {"text", .shape = SPUR_SHAPE_STRING},
    {"mask", .scalar = SPUR_SCALAR_X32},
    {"ratio", .scalar = SPUR_SCALAR_F32},
    {"flag", .scalar = SPUR_SCALAR_BOOL},
    {"color", SPUR_SHAPE_ENUM, SPUR_SCALAR_I32, .count = 2, .labels = colors},
    {"pair", SPUR_SHAPE_ARRAY, SPUR_SCALAR_I16, .count = 2},
    {"items", SPUR_SHAPE_SEQUENCE, .scalar = SPUR_SCALAR_I16},
    {"part", .shape = SPUR_SHAPE_TEXT},
    {"raw", .shape = SPUR_SHAPE_BYTES},
    {"gain", .scalar = SPUR_SCALAR_I16, .fraction_bits = 8},
    {"precise", .scalar = SPUR_SCALAR_F64},
    {"last", .shape = SPUR_SHAPE_STRING},
};

/* Each compiled event is followed by its twin. */
static void twins(long rounds, long unused)
{
    (void)unused;
    static char letters[700];
    static const int16_t numbers[] = {-1, 2, -3};
    memset(letters, 'x', sizeof letters - 1);
    struct spur_dynamic_event *all =
        spur_dynamic_event("dynamic:all", SPUR_WARNING, fields, COUNT_OF(fields));
    struct spur_dynamic_event *cells = spur_dynamic_event("dynamic:cells", SPUR_INFO, fields, 4);
    struct spur_dynamic_event *job = spur_dynamic_span("dynamic:job", SPUR_INFO, fields, 2);
    REQUIRE(all && cells && job &&
            cells == spur_dynamic_event("dynamic:cells", SPUR_INFO, fields, 4));
    for (int i = 0; i < rounds; i++) {
        const char *text = i == 3 ? NULL : letters + sizeof letters - 2 - i * 37 % 690;
        const union spur_dynamic_value *values = VALUES(
            {.i64 = -i}, {.text = text}, {.u64 = 0xABCDEF01}, {.f32 = 1.5f}, {.u64 = 256 * (i % 2)},
            {.i64 = i % 3}, {.data = numbers}, {.data = numbers}, {.u64 = i % 4}, {.data = "abc"},
            {.u64 = 2}, {.data = NULL}, {.u64 = 9}, {.i64 = -384}, {.f64 = 0.25}, {.text = "end"});
        SPUR_EMIT(compiled, all, -i, text, 0xABCDEF01, 1.5f, i % 2, i % 3, numbers, numbers, i % 4,
                  "abc", 2, NULL, 9, -384, 0.25, "end");
        spur_dynamic_emit(all, values);
        SPUR_EMIT(compiled, cells, -i, text, 0xABCDEF01, 1.5f);
        spur_dynamic_emit(cells, values);
        struct spur_span outer = SPUR_SPAN_BEGIN(compiled, job, i, -i, text);
        struct spur_span inner = spur_dynamic_begin(job, i, values);
        SPUR_SPAN_END(outer);
        spur_dynamic_end(&inner);
        spur_dynamic_end(&inner);
    }
}

/* Every other field is a string, or with `all_strings` every one. */
static void widest(long all_strings, long unused)
{
    (void)unused;
    static char names[SPUR_DYNAMIC_MOST_FIELDS][8];
    struct spur_dynamic_field many[SPUR_DYNAMIC_MOST_FIELDS];
    union spur_dynamic_value values[SPUR_DYNAMIC_MOST_FIELDS];
    for (int i = 0; i < SPUR_DYNAMIC_MOST_FIELDS; i++) {
        int is_string = all_strings || i % 2;
        snprintf(names[i], sizeof names[i], "f%d", i);
        many[i] = (struct spur_dynamic_field){
            names[i], is_string ? SPUR_SHAPE_STRING : SPUR_SHAPE_SCALAR, .scalar = SPUR_SCALAR_U64};
        values[i] = is_string ? (union spur_dynamic_value){.text = names[i]}
                              : (union spur_dynamic_value){.u64 = i};
    }
    struct spur_dynamic_event *event =
        spur_dynamic_event("dynamic:wide", SPUR_INFO, many, COUNT_OF(many));
    struct spur_dynamic_event *span =
        spur_dynamic_span("dynamic:long", SPUR_INFO, many, COUNT_OF(many));
    spur_dynamic_emit(event, values);
    struct spur_span open = spur_dynamic_begin(span, 0, values);
    SPUR_SPAN_END(open);
    printf("%d %d\n", spur_dynamic_is_on(event), spur_dynamic_is_on(span));
}

static void ranges(long unused, long more)
{
    (void)unused, (void)more;
    static const struct spur_dynamic_label labels[] = {
        {"low, \"or\" (none", 0, 9}, {"top", -2, -1}, {"top", 20, 20}};
    struct spur_dynamic_field field = {"size", SPUR_SHAPE_ENUM, SPUR_SCALAR_U64, .count = 3,
                                       .labels = labels};
    struct spur_dynamic_event *event = spur_dynamic_event("a \"name\" é", SPUR_DEBUG, &field, 1);
    for (int64_t value = -1; value < 22; value += 7)
        spur_dynamic_emit(event, VALUES({.i64 = value}));
}

static void refuse(const char *name, int level, const struct spur_dynamic_field *list, size_t count)
{
    struct spur_dynamic_event *event = spur_dynamic_event(name, level, list, count);
    REQUIRE(!event && errno == EINVAL && !spur_dynamic_is_on(event));
    spur_dynamic_emit(event, NULL);
    puts(spur_dynamic_problem());
}

#define FIELDS(...)                     \
    (const struct spur_dynamic_field[]) \
    {                                   \
        __VA_ARGS__                     \
    }

static void mistakes(long unused, long more)
{
    (void)unused, (void)more;
    refuse("two\nlines", 0, NULL, 0);
    refuse("a:b", 8, NULL, 0);
    refuse("a:b", 0, fields, SPUR_DYNAMIC_MOST_FIELDS + 1);
    refuse("a:b", 0, FIELDS({.name = "a b"}), 1);
    refuse("a:b", 0, FIELDS({.name = "a"}, {.name = "a"}), 2);
    refuse("a:b", 0, FIELDS({.name = "_a_length"}, {"a", .shape = SPUR_SHAPE_TEXT}), 2);
    refuse("a:b", 0, FIELDS({"a", .fraction_bits = 9}), 1);
    refuse("a:b", 0, FIELDS({"a", .shape = SPUR_SHAPE_ARRAY}), 1);
    refuse("a:b", 0,
           FIELDS({"a", SPUR_SHAPE_ENUM, .count = 1,
                   .labels = &(struct spur_dynamic_label){"big", 0, 256}}),
           1);
}

static void *declare_and_emit(void *unused)
{
    for (int i = 0; i < 200; i++) {
        char name[24];
        snprintf(name, sizeof name, "race:e%d", i);
        spur_dynamic_emit(spur_dynamic_event(name, SPUR_INFO, fields, 1), VALUES({.i64 = i % 100}));
    }
    return unused;
}

static void race(long thread_count, long unused)
{
    (void)unused;
    pthread_t threads[8];
    for (long i = 0; i < thread_count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, declare_and_emit, NULL) == 0);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

static void bursts(long burst_count, long unused)
{
    (void)unused;
    struct spur_dynamic_event *event = spur_dynamic_event("dynamic:burst", SPUR_INFO, fields, 1);
    for (long burst = 0; burst < burst_count; burst++) {
        meet_test();
        spur_dynamic_emit(event, VALUES({.i64 = burst}));
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"twins", twins},
                                                {"widest", widest},
                                                {"ranges", ranges},
                                                {"mistakes", mistakes},
                                                {"race", race},
                                                {"bursts", bursts},
                                                {0}};
    return run_scenario(scenarios, argc, argv);
}
