/* The optional contexts of an event. All of this is safe in signal handlers, and keeps errno. */
#ifndef SPUR_TRACER_LINUX_CONTEXT_H
#define SPUR_TRACER_LINUX_CONTEXT_H

#include "tracer/core/payload.h"
#include "tracer/linux/member.h"

/* The values for one event and session. Each is read once, when it is first asked for. */
struct context_values {
    uint32_t known; /* a bit for each */
    uint64_t numbers[CONTEXT_COUNT];
    char thread_name[THREAD_NAME_BYTES];
};

/* For the thread's name, the number is its length. The hit count must be known already. */
uint64_t spur_context_get(struct context_values *values, const struct attachment *attachment,
                          enum context context);

struct context_payload {
    struct payload payload;
    uint64_t words[CONTEXT_COUNT + 1]; /* with room for a span's number */
    struct spur_insert thread_name;
};

/* The result points into the values. */
void spur_context_pack(struct context_values *values, const struct attachment *attachment,
                       struct context_payload *packed);

#endif
