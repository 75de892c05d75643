/* Names the functions and the callers that a program declares by their addresses: see hooks.h. */
#ifndef SPUR_RECORD_NAMER_H
#define SPUR_RECORD_NAMER_H

#include "base/buffer.h"
#include "base/table.h"
#include "tracer/linux/transcript.h"

typedef VECTOR(const char *) glob_list;

/* With no glob in `names`, or in `modules`, all are wanted. */
struct function_choice {
    glob_list names;
    glob_list unwanted_names;
    glob_list modules;
    uint32_t most_depth; /* or 0 */
};

struct namer {
    struct class_namer base;
    const struct function_choice *choice; /* or NULL */
    transcript_speaker *say;
    struct table modules; /* by key */
    struct buffer text;
    bool has_met_function;
    bool has_chosen_function;
};

void namer_init(struct namer *namer, const struct function_choice *choice, transcript_speaker *say);
void namer_free(struct namer *namer);

#endif
