/* tracef() and tracelog(), which LTTng's own library provides. */
#include <errno.h>
#include <lttng/tracepoint-types.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload/preload.h"

enum {
    TRACEF = 15, /* after the levels */
    DEBUG = 14,
    USUAL_TEXT_BYTES = 512,
};

struct origin {
    const char *file;
    int line;
    const char *function;
};

static const struct spur_dynamic_field fields[] = {{.name = "line", .scalar = SPUR_SCALAR_I32},
                                                   {.name = "file", .shape = SPUR_SHAPE_STRING},
                                                   {.name = "func", .shape = SPUR_SHAPE_STRING},
                                                   {.name = "msg", .shape = SPUR_SHAPE_TEXT}};

/* Each is declared when it is first used, so that a program with none has none. */
static struct spur_dynamic_event *find_event(const char *name, int kind)
{
    static struct spur_dynamic_event *_Atomic events[TRACEF + 1];
    if (!events[kind])
        events[kind] = kind == TRACEF ? spur_hooks_declare(name, DEBUG, fields + 3, 1)
                                      : spur_hooks_declare(name, kind, fields, 4);
    return events[kind];
}

SPUR_PRINTF(4, 0)
static void emit(const char *name, int kind, struct origin origin, const char *format,
                 va_list values)
{
    int saved_errno = errno;
    struct spur_dynamic_event *event = find_event(name, kind);
    char usual[USUAL_TEXT_BYTES], *text = usual;
    va_list again;
    va_copy(again, values);
    errno = saved_errno;
    int size_bytes =
        spur_dynamic_is_on(event) ? vsnprintf(usual, sizeof usual, format, values) : -1;
    if (size_bytes >= USUAL_TEXT_BYTES && (size_bytes = vasprintf(&text, format, again)) < 0)
        spur_hooks_note_missing("--lttng: there was no memory for a message");
    va_end(again);
    union spur_dynamic_value all[] = {{.i64 = origin.line},
                                      {.text = origin.file},
                                      {.text = origin.function},
                                      {.data = text},
                                      {.u64 = size_bytes}};
    if (size_bytes >= 0)
        spur_dynamic_emit(event, kind == TRACEF ? all + 3 : all);
    if (size_bytes >= USUAL_TEXT_BYTES)
        free(text);
    errno = saved_errno;
}

/* A program tests a site's state itself, and then calls one of these two. */
#define ENTRIES(site, listed, variadic, name, kind, origin, place, ...)                   \
    EXPORTED struct lttng_ust_tracepoint site = {.struct_size = sizeof site, .state = 1}; \
    EXPORTED void listed(__VA_ARGS__, va_list values) SPUR_PRINTF(place, 0);              \
    EXPORTED void variadic(__VA_ARGS__, ...) SPUR_PRINTF(place, (place) + 1);             \
    void listed(__VA_ARGS__, va_list values)                                              \
    {                                                                                     \
        emit(name, kind, origin, format, values);                                         \
    }                                                                                     \
    void variadic(__VA_ARGS__, ...)                                                       \
    {                                                                                     \
        va_list values;                                                                   \
        va_start(values, format);                                                         \
        emit(name, kind, origin, format, values);                                         \
        va_end(values);                                                                   \
    }

#define LEVEL(number, word)                                                                 \
    ENTRIES(lttng_ust_tracepoint_lttng_ust_tracelog___LTTNG_UST_TRACEPOINT_LOGLEVEL_##word, \
            lttng_ust__vtracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_##word,                      \
            lttng_ust__tracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_##word,                       \
            "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_" #word, number,              \
            ((struct origin){file, line, function}), 4, const char *file, int line,         \
            const char *function, const char *format)

ENTRIES(lttng_ust_tracepoint_lttng_ust_tracef___event, lttng_ust__vtracef, lttng_ust__tracef,
        "lttng_ust_tracef:event", TRACEF, (struct origin){0}, 1, const char *format)

LEVEL(0, EMERG)
LEVEL(1, ALERT)
LEVEL(2, CRIT)
LEVEL(3, ERR)
LEVEL(4, WARNING)
LEVEL(5, NOTICE)
LEVEL(6, INFO)
LEVEL(7, DEBUG_SYSTEM)
LEVEL(8, DEBUG_PROGRAM)
LEVEL(9, DEBUG_PROCESS)
LEVEL(10, DEBUG_MODULE)
LEVEL(11, DEBUG_UNIT)
LEVEL(12, DEBUG_FUNCTION)
LEVEL(13, DEBUG_LINE)
LEVEL(14, DEBUG)
