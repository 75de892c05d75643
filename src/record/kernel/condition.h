/*
 * An expression, for the events of one kernel format.
 *
 * The recorder tests every event that it gets, with the evaluator that readers use. The kernel's
 * own filter only spares it work, so that may pass too much but never too little.
 */
#ifndef SPUR_RECORD_KERNEL_CONDITION_H
#define SPUR_RECORD_KERNEL_CONDITION_H

#include "base/buffer.h"
#include "formats/ftrace/format.h"
#include "query/expression/bind.h"
#include "tracer/linux/settings.h"

/* A record names its thread, and not its process. */
enum {
    KERNEL_NO_PROCESS = PROCESS_NOT_TOLD
};

enum condition_kind {
    CONDITION_NEVER,
    CONDITION_ALWAYS,
    CONDITION_TESTED,
    CONDITION_BEYOND_RECORDER, /* it compares a whole array */
};

struct kernel_condition {
    enum condition_kind kind;
    struct binding binding;
    const struct operand *operands; /* one for each load */
    const struct kernel_format *format;
    const struct expression *expression;
    const struct event_class *class;
};

struct kernel_sample {
    int32_t cpu;
    int32_t thread_id;
    int32_t mode;
    const char *payload;
    const struct field_extent *extents;
};

/* It lives in the arena, and points into the expression and the format. False without memory. */
bool condition_bind(struct kernel_condition *condition, const struct expression *expression,
                    const struct kernel_format *format, const struct settings *settings,
                    struct arena *arena);

/* The next two are for CONDITION_TESTED. */

bool condition_holds(const struct kernel_condition *condition, const struct kernel_sample *sample);

/*
 * Returns the text of the kernel's filter, in the arena, or NULL if the kernel can test nothing.
 * Sets *is_whole to whether it tests all of the expression.
 */
const char *condition_translate(const struct kernel_condition *condition, struct arena *arena,
                                bool *is_whole);

#endif
