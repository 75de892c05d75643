/*
 * The oracle for the compiled decoder: it follows a schema's types one bit at a time, and writes
 * what it finds as text. It knows one stream class, and nothing of plans, windows or batches.
 */
#ifndef SPUR_TESTS_PLAIN_DECODER_H
#define SPUR_TESTS_PLAIN_DECODER_H

#include "base/buffer.h"
#include "formats/ctf/schema.h"

enum {
    PLAIN_SLOTS = 256
};

/* Set the first group of members and zero the rest. */
struct plain_decoder {
    const struct ctf_schema *schema;
    uint8_t *packet;
    uint64_t end_bits;
    /* Called at each scalar, once aligned, and free to change the data. May be NULL. */
    void (*before_scalar)(struct plain_decoder *decoder, const struct ctf_type *type);

    uint64_t position;
    uint64_t roles[CTF_ROLE_COUNT];
    enum ctf_scope_id scope;
    bool last_big_endian;
    bool gave_up; /* an event had too many values to be worth comparing */
    unsigned values;
    struct plain_slot {
        uint64_t value;
        bool is_set;
    } slots[CTF_SCOPE_COUNT][PLAIN_SLOTS];
};

/* Both return false at a fault. The head's text is that of the packet context. */
bool plain_read_head(struct plain_decoder *decoder, struct buffer *text);
bool plain_read_event(struct plain_decoder *decoder, struct buffer *text);

/* Stores a fixed-size field of 64 bits at most. Bits past end_bits are left out. */
void plain_store(struct plain_decoder *decoder, const struct ctf_type *type, uint64_t position,
                 uint64_t value);

/* The same text for values that the real decoder made. */
void plain_describe_members(const struct spur_type *type, const struct spur_value *values,
                            struct buffer *text);

#endif
