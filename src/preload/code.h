/*
 * Places in the program's code, each with classes of its own that the recorder names: see
 * tracer/linux/hooks.h. Finding a known place takes no lock. Any thread and signal handler may ask.
 */
#ifndef SPUR_PRELOAD_CODE_H
#define SPUR_PRELOAD_CODE_H

#include "preload/preload.h"

enum {
    CODE_BUCKETS = 1 << 16
};

struct module {
    struct module *next;
    uintptr_t begin; /* the end is 0 once it is unloaded */
    _Atomic uintptr_t end;
    uintptr_t bias;
    char key[MODULE_KEY_BYTES];
    const uint32_t *listed;
    struct spur_site site;
    struct module_verdict verdict; /* without its list */
};

struct place {
    const void *_Atomic address; /* NULL once its module is unloaded */
    struct place *next;
    const void *kind; /* the library's own; one address may have several */
    uint32_t most_depth;
    bool is_left_out;
    bool catches; /* see calls.c */
    struct spur_site sites[2];
    struct spur_site *_Atomic more_sites;
    const struct module *module;
    uint32_t offset; /* the address, as the module's file has it */
};

extern struct place *_Atomic code_buckets[CODE_BUCKETS];

SPUR_HOT_INLINE struct place *_Atomic *code_bucket_of(const void *address)
{
    return &code_buckets[(uintptr_t)address / 16 % CODE_BUCKETS];
}

/* NULL if it is not known yet. With a NULL kind, any will do. */
SPUR_HOT_INLINE struct place *code_find(const void *address, const void *kind)
{
    struct place *place = atomic_load_explicit(code_bucket_of(address), memory_order_acquire);
    while (place &&
           SPUR_RARELY(atomic_load_explicit(&place->address, memory_order_relaxed) != address ||
                       (kind && place->kind != kind)))
        place = place->next;
    return place;
}

/* NULL if no place in it has been added yet. */
const struct module *code_known_module(uintptr_t address);

/* Registers the classes of a new place. False if the tracer cannot start. */
typedef bool place_preparer(struct place *place);

/* NULL without memory, and for code that the tracer itself has called. Keeps errno. */
struct place *code_add(const void *address, const void *kind, place_preparer *prepare);

/* For a class whose source is to be the place. */
bool code_register(const struct place *place, struct spur_site *site,
                   struct class_description class);

/* Zeroed memory that is never given back, or NULL. It does not call malloc(). */
void *code_take_memory(size_t size_bytes);

#endif
