/* A process instance as a packet stores it (tracer/core/packet.h), and as the model has it. */
#ifndef SPUR_FORMATS_CTF_INSTANCE_H
#define SPUR_FORMATS_CTF_INSTANCE_H

#include "model/event.h"
#include "tracer/core/packet.h"

static inline int64_t instance_from_stored(uint32_t stored)
{
    return (stored & ~PROCESS_IN_NAMESPACE) |
           (stored & PROCESS_IN_NAMESPACE ? INSTANCE_IN_NAMESPACE : 0);
}

static inline uint32_t instance_to_stored(int64_t instance)
{
    return (uint32_t)instance | (instance & INSTANCE_IN_NAMESPACE ? PROCESS_IN_NAMESPACE : 0);
}

#endif
