/*
 * Events and spans that are declared while the program runs, as bindings for other languages need.
 * Link with spur-tracer.
 *
 *     const struct spur_dynamic_field fields[] = {
 *         {.name = "id", .scalar = SPUR_SCALAR_U64},
 *         {.name = "path", .shape = SPUR_SHAPE_STRING},
 *     };
 *     struct spur_dynamic_event *request = spur_dynamic_event("shop:request", SPUR_INFO, fields,
 * 2);
 *
 *     spur_dynamic_emit(request, (union spur_dynamic_value[]){{.u64 = id}, {.text = path}});
 *
 * Any thread may call these. All but the two that declare are safe in signal handlers, keep errno,
 * and take NULL for an event that is always off.
 */
#ifndef SPUR_DYNAMIC_H
#define SPUR_DYNAMIC_H

#include "tracer-abi.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SPUR_DYNAMIC_MOST_FIELDS = 128
};

/* Names the values from low to high. Those of an unsigned field are cast. */
struct spur_dynamic_label {
    const char *name;
    int64_t low;
    int64_t high;
};

/* What is not set is 0, which is a plain number of 8 bits. */
struct spur_dynamic_field {
    const char *name;
    uint8_t shape;         /* SPUR_SHAPE_SCALAR, _ENUM, _STRING, _ARRAY, _SEQUENCE, _TEXT, _BYTES */
    uint8_t scalar;        /* of a number or an element: SPUR_SCALAR_U32, and so for each kind */
    uint8_t meaning;       /* SPUR_MEANS_COUNTER, or for an array of two floats _COMPLEX */
    uint8_t fraction_bits; /* makes an integer a fixed-point number */
    uint32_t count;        /* of an array's elements, or an enumeration's labels */
    const struct spur_dynamic_label *labels;
};

/* A field takes one value. A sequence, a text and bytes take two: `data`, and a count in `u64`. */
union spur_dynamic_value {
    uint64_t u64; /* of any width, and a Boolean */
    int64_t i64;
    float f32;
    double f64;
    const char *text;
    const void *data; /* an array's elements */
};

struct spur_dynamic_event;

#pragma GCC visibility push(default)

/*
 * These copy what they are given. An event lasts as long as the process, and declaring it again
 * gives the same one. The level is 0 to 7, as in syslog. A span is the events NAME_begin, with the
 * fields, and NAME_end.
 *
 * They return NULL with errno: EINVAL, for which spur_dynamic_problem() has the reason, or ENOMEM.
 */
struct spur_dynamic_event *spur_dynamic_event(const char *name, int level,
                                              const struct spur_dynamic_field *fields,
                                              size_t field_count);
struct spur_dynamic_event *spur_dynamic_span(const char *name, int level,
                                             const struct spur_dynamic_field *fields,
                                             size_t field_count);

/* Why this thread's latest declaration failed, or "". */
const char *spur_dynamic_problem(void);

/* Whether some recording wants it. Ask first only where the values are costly to make. */
int spur_dynamic_is_on(struct spur_dynamic_event *event) SPUR_DIRECT_;

/* It does nothing for a span. */
void spur_dynamic_emit(struct spur_dynamic_event *event,
                       const union spur_dynamic_value *values) SPUR_DIRECT_;

/* As SPUR_SPAN_BEGIN and SPUR_SPAN_END. They do nothing for an event that is no span. */
struct spur_span spur_dynamic_begin(struct spur_dynamic_event *span, uint64_t substream_id,
                                    const union spur_dynamic_value *values) SPUR_DIRECT_;
void spur_dynamic_end(struct spur_span *span) SPUR_DIRECT_;

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
