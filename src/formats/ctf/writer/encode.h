/* Stores values as a layout says. */
#ifndef SPUR_FORMATS_CTF_WRITER_ENCODE_H
#define SPUR_FORMATS_CTF_WRITER_ENCODE_H

#include "formats/ctf/writer/layout.h"

/* Zero it first, and free its buffer at the end. */
struct encoder {
    struct buffer out;
    size_t odd_end;      /* where the latest field ends that does not fill its last byte */
    unsigned spare_bits; /* what it leaves of that byte */
    bool changed_text;   /* a string held a zero byte */
};

/* These append. They are false if the layout does not suit, or if out.failed. */
bool encode_value(struct encoder *encoder, const struct layout *layout,
                  const struct spur_value *value);

/* Accepts a NULL scope. */
bool encode_scope(struct encoder *encoder, const struct layout *scope,
                  const struct spur_value *values);

static inline void encoder_clear(struct encoder *encoder)
{
    encoder->out.size = 0;
    encoder->spare_bits = 0;
}

/* How many bits of the last byte no reader will pass. */
static inline unsigned encoder_spare_bits(const struct encoder *encoder)
{
    return encoder->odd_end == encoder->out.size ? encoder->spare_bits : 0;
}

#endif
