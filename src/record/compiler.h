/* Compiles --where and --trigger for each event class, into what tracer/linux/conditions.h
 * describes. */
#ifndef SPUR_RECORD_COMPILER_H
#define SPUR_RECORD_COMPILER_H

#include "base/arena.h"
#include "base/error.h"
#include "tracer/linux/recorder.h"

#define COMPILER_WHOLE_ARRAY                                                                       \
    "%s: a whole array cannot be tested while recording, so such events pass --where and set off " \
    "no --trigger; test its elements"

/* Zeroed but for `say`, it has neither condition. */
struct compiler {
    struct condition_compiler base;
    transcript_speaker *say;
    struct expression *filter;
    struct expression *trigger;
    bool has_warned;
};

/* Either text may be NULL. Fails if one is wrong, or needs what only a reader can know. */
bool compiler_init(struct compiler *compiler, const struct settings *settings, const char *filter,
                   const char *trigger, struct spur_error *error);

/* The class as a reader will see it. It lives in the arena, and points into the description. */
const struct event_class *compiler_model_class(const struct settings *settings,
                                               const struct class_description *class,
                                               struct arena *arena);

/* Warns as expression_check() does, by the classes that the session has seen. */
void compiler_check_names(const struct compiler *compiler, const struct session *session);

#endif
