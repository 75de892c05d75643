/* The fields with roles: what starts each written packet and event. Declaring and storing go by one
 * list. */
#ifndef SPUR_FORMATS_CTF_WRITER_HEADS_H
#define SPUR_FORMATS_CTF_WRITER_HEADS_H

#include "base/bits.h"
#include "base/output.h"
#include "formats/ctf/seal.h"
#include "formats/ctf/writer/layout.h"

/* What decides which fields a stream has. */
struct head_form {
    enum ctf_dialect dialect;
    bool has_clock;
    struct seal seal;
    bool has_crcs;
    bool has_process; /* its instance */
};

struct head_values {
    uint64_t numbers[CTF_ROLE_COUNT]; /* sizes are in bits, whatever the dialect */
    const uint8_t *uuid;
    uint32_t process_instance;
    struct seal_digest digest;
};

/* Returns a structure of the scope's fields, then the members of `more`, which may be NULL. NULL
 * without memory. */
struct ctf_type *head_declare(struct head_form form, enum ctf_scope_id scope,
                              const struct layout *more, struct arena *arena);

/* Of a packet's header and the fields of its context that have roles. */
size_t head_size_bytes(struct head_form form);
void head_store(struct head_form form, const struct head_values *values, char *out);

/* 0 if it has none. */
unsigned head_crcs_at(struct head_form form);
unsigned head_process_at(struct head_form form);

/* Completes a stored head, which the rest of the context and then the content follow. */
void head_store_crcs(struct head_form form, char *head, const struct buffer *context,
                     const struct buffer *content);

enum {
    EVENT_HEAD_ROOM = 32
};

struct event_head {
    uint32_t id;
    struct literal missing; /* CTF 1.6: the bitmap for the extended header */
    bool has_missing;       /* any of its bits is set */
};

char *head_store_type_2(const struct event_head *head, uint64_t ticks, uint64_t previous_ticks,
                        char *out);

/*
 * Needs EVENT_HEAD_ROOM, and room for the bitmap. Returns the end. A reader's clock stands at
 * previous_ticks.
 */
static ALWAYS_INLINE char *head_store_event(const struct head_form *form,
                                            const struct event_head *head, uint64_t ticks,
                                            uint64_t previous_ticks, char *out)
{
    if (form->dialect == CTF_DIALECT_1_6 && form->has_clock)
        return head_store_type_2(head, ticks, previous_ticks, out);
    store_le64(out, head->id);
    store_le64(out + 4, ticks);
    return out + (form->has_clock ? 12 : 4);
}

#endif
