/*
 * A plan is a scope compiled to a flat list of operations. Neighbouring fixed-size fields form a
 * run: one alignment, one bounds check, and constant offsets from the run's start. A plan that
 * keeps no values has little but runs left, and only finds where the data ends.
 */
#ifndef SPUR_FORMATS_CTF_DECODER_PLAN_H
#define SPUR_FORMATS_CTF_DECODER_PLAN_H

#include "base/buffer.h"
#include "formats/ctf/schema.h"

enum opcode {
    OP_END,
    OP_RUN, /* aligns by mask, starts a run there, and moves past its bits */

    /* Fields at `bits` from the start of the run. gather.c relies on their order. */
    OP_LOAD_LE, /* an integer or a double that one word holds */
    OP_LOAD_BE,
    OP_LOAD_FLOAT_LE, /* 32 bits */
    OP_LOAD_ANY,      /* also text of a static length that may lie off the byte grid */
    OP_LOAD_TEXT,     /* UTF-8 of a static length */
    OP_LOAD_BYTES,    /* any other text or blob of a static length */
    OP_SAVE_LE,       /* into slot, from one word */
    OP_SAVE_BE,
    OP_NOTE, /* into slot, if there is one, and into the field's roles */
    OP_NOTE_UUID,
    OP_NOTE_PLACE, /* gives the position to a role whose field is not one number */
    OP_CHECK_ORDER,

    /* Fields at the position, which they move. */
    OP_SKIP_STRING,
    OP_LOAD_STRING,
    OP_WIDE_STRING,
    OP_DYNAMIC_BYTES,
    OP_VARIABLE_LENGTH,
    OP_FIT_UNIT,
    OP_SKIP_ARRAY,   /* of elements of `bits`, `stride_bits` apart */
    OP_NUMBER_ARRAY, /* the same, with values; the next operation says how to load one */
    OP_ARRAY,        /* the element's plan follows, and `jump` leads past it */

    /* Structure. */
    OP_GROUP,  /* a structure or variant whose items are in the frame, from `jump` on */
    OP_CHOOSE, /* a jump for each option follows, then one for "none" if that is allowed */
    OP_JUMP,
    OP_ABSENT,
    OP_UNION, /* for each view follow a jump to the next, and its plan; `jump` leads past all */
    OP_UNKNOWN,
    OP_FORGET, /* slot may go unwritten, since its field is in an option */
};

#define NO_VALUE UINT32_MAX

struct op {
    /* Together the start of the value that this makes, to be copied in one move. */
    uint32_t kind;
    uint32_t count;
    const struct ctf_type *type;

    uint8_t code;
    uint8_t shift; /* big-endian loads: 64 less the size */
    bool takes_roles;
    bool in_one_word : 1;
    bool starts_byte : 1; /* for loads, and bytes of a dynamic length */
    uint32_t place;       /* of the value in the frame, or NO_VALUE */
    uint32_t slot;        /* written, or else read; or CTF_NO_SLOT */
    uint32_t jump;        /* forward, in operations */
    uint64_t bits;
    union {
        struct {
            uint64_t mask;
            uint64_t sign_bit;
        };
        struct {
            uint64_t stride_bits;
            uint64_t element_values; /* also the size of an element's frame */
        };
        const struct labels *options; /* one label an option */
    };
};

struct plan {
    const struct op *ops;
    uint32_t frame_size;
    unsigned sources; /* a bit for each scope whose slots it reads */
};

struct plan_request {
    const struct ctf_scope *scopes[CTF_SCOPE_COUNT]; /* earlier ones too, for their slots */
    enum ctf_scope_id first;
    enum ctf_scope_id last;
    enum ctf_scope_id first_kept; /* values are kept from this scope on */
    bool takes_roles;
    bool checks_order;
};

/* Scratch space, reused from plan to plan. Zero it first. */
struct plan_compiler {
    VECTOR(struct op) ops;
};

/* False without memory. */
bool plan_compile(struct plan_compiler *compiler, const struct plan_request *request,
                  struct arena *arena, struct plan *plan);

/* How many slots the scopes before this one have. */
uint32_t plan_slots_before(const struct plan_request *request, enum ctf_scope_id scope);

/* Adds a bit for the byte order of each field that may share a byte with another. */
unsigned plan_partial_byte_orders(const struct ctf_type *type);

#endif
