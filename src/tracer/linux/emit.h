/* The entry points for a payload of any form, which those of <spur/tracer-abi.h> come down to. */
#ifndef SPUR_TRACER_LINUX_EMIT_H
#define SPUR_TRACER_LINUX_EMIT_H

#include "tracer/core/payload.h"

void spur_emit_payload(struct spur_site *site, const struct payload *payload);

/* Returns the span's `sessions`. */
uint32_t spur_begin_payload(struct spur_site *site, const struct payload *payload);

#endif
