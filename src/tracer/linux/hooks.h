/*
 * What the tracer gives the libraries that "spur record" preloads. They are built and installed
 * with it, so none of this is kept from one release to the next.
 *
 * A program cannot safely read its own symbols, so it declares a function, or a call's place, as an
 * unnamed class: one whose source is a module's key and an address in that module. The recorder
 * replaces each with a named one before it describes it. A module is an unnamed class too.
 */
#ifndef SPUR_TRACER_LINUX_HOOKS_H
#define SPUR_TRACER_LINUX_HOOKS_H

#include "spur/dynamic.h"
#include "tracer/core/classes.h"
#include "tracer/linux/missed.h"

enum {
    MODULE_KEY_BYTES = 17 /* in hexadecimal, with a NUL */
};

/* How a module with no build ID is told from a later file of its name: the size, and the time. */
#define MODULE_STAMP_FORMAT "size %lld, written %lld.%09ld"

/* The recorder's word on a module's functions. A named module's `line` is its offset in the table.
 */
struct module_verdict {
    uint32_t most_depth; /* or 0 */
    uint8_t
        is_selective; /* the functions that are listed are the wanted ones, and not the others */
    uint8_t is_from_clang;
    uint32_t count;
    uint32_t addresses[]; /* rising */
};

#pragma GCC visibility push(default)

/* Gives a zeroed site, which has a declaration, that class. False if the tracer cannot start. */
bool spur_hooks_register(struct spur_site *site, const struct class_description *class);

/* For a span whose class lacks a substream. */
void spur_hooks_end_span(struct spur_site *site, uint32_t sessions) SPUR_DIRECT_;

/* Waits until a recorder has read the module's symbols. NULL if none does. */
const struct module_verdict *spur_hooks_await_verdict(const struct spur_site *module);

/* As spur_dynamic_event(), with one of LTTng's 15 levels. */
struct spur_dynamic_event *spur_hooks_declare(const char *name, int lttng_level,
                                              const struct spur_dynamic_field *fields,
                                              size_t field_count);

/* Has each recorder say this once, and mark its trace as incomplete. */
void spur_hooks_note_missing(const char *reason);

/* The same for a program that the libraries cannot record. Safe after vfork(). */
void spur_hooks_note_unhooked(const char *program, enum missed_cause cause);

/* Takes that back, if the program did not start after all. */
void spur_hooks_withdraw_unhooked(const char *program, enum missed_cause cause);

/* Learns who the thread is now, so that a child of vfork() does not do so in its place. */
void spur_hooks_identify(void);

/*
 * Returns how many events the thread is in the middle of. A jump out of a signal handler abandons
 * those past the count that there was at its target.
 */
uint32_t spur_hooks_limit_nesting(uint32_t most);

#pragma GCC visibility pop

#endif
