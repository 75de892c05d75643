/* usage: kinds KIND COUNT [each|instructions]. The events that programs really emit, one kind a
 * run. */
#include <string.h>

#include <spur/dynamic.h>
#include <spur/tracer.h>

#include "timing.h"

SPUR_EVENT(bench, pair, SPUR_INFO, SPUR_U32(small), SPUR_U64(large));
SPUR_EVENT(bench, text, SPUR_INFO, SPUR_U64(id), SPUR_STR(path));
SPUR_SPAN_EVENT(bench, span, SPUR_INFO, SPUR_U32(small));

/* Not a constant, so that the compiler cannot measure it. */
char path[] = "/api/v1/items";

static inline __attribute__((always_inline)) void emit_pair(uint32_t small, uint64_t large)
{
    SPUR_EMIT(bench, pair, small, large);
}

static inline __attribute__((always_inline)) void emit_text(uint32_t small, uint64_t large)
{
    (void)small;
    SPUR_EMIT(bench, text, large, path);
}

static inline __attribute__((always_inline)) void emit_span(uint32_t small, uint64_t large)
{
    (void)large;
    SPUR_SPAN(bench, span, small);
}

static inline __attribute__((always_inline)) void emit_log(uint32_t small, uint64_t large)
{
    (void)large;
    SPUR_LOG(SPUR_INFO, "try %u of %s", small, path);
}

static struct spur_dynamic_event *declared;

static inline __attribute__((always_inline)) void emit_dynamic_pair(uint32_t small, uint64_t large)
{
    spur_dynamic_emit(declared, (union spur_dynamic_value[]){{.u64 = small}, {.u64 = large}});
}

static inline __attribute__((always_inline)) void emit_dynamic_span(uint32_t small, uint64_t large)
{
    (void)large;
    struct spur_span span =
        spur_dynamic_begin(declared, 0, &(union spur_dynamic_value){.u64 = small});
    spur_dynamic_end(&span);
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    const struct spur_dynamic_field fields[] = {{"small", .scalar = SPUR_SCALAR_U32},
                                                {"large", .scalar = SPUR_SCALAR_U64}};
    if (strcmp(kind, "dynamic-pair") == 0 &&
        (declared = spur_dynamic_event("bench:declared", SPUR_INFO, fields, 2)))
        return time_events(argc - 1, argv + 1, emit_dynamic_pair);
    if (strcmp(kind, "dynamic-span") == 0 &&
        (declared = spur_dynamic_span("bench:declared", SPUR_INFO, fields, 1)))
        return time_events(argc - 1, argv + 1, emit_dynamic_span);
    if (strcmp(kind, "text") == 0)
        return time_events(argc - 1, argv + 1, emit_text);
    if (strcmp(kind, "span") == 0)
        return time_events(argc - 1, argv + 1, emit_span);
    if (strcmp(kind, "log") == 0)
        return time_events(argc - 1, argv + 1, emit_log);
    return time_events(argc - 1, argv + 1, emit_pair);
}
