/*
 * Tracing with no operating system. The macros are those of <spur/tracer.h>; this adds what a port
 * supplies, and the ways to get packets out. docs/bare-metal.md shows how to build.
 *
 * Nothing has to be started. The first event may come once zeroed data is set up.
 */
#ifndef SPUR_BARE_H
#define SPUR_BARE_H

#include "tracer.h"

#ifndef SPUR_BARE
#error "compile every file with -DSPUR_BARE to use <spur/bare.h> with a compiler for Linux"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The port */

/* What gives way when a buffer is full: the new event, or the oldest packet. Both are counted. */
enum spur_bare_mode {
    SPUR_DISCARD,
    SPUR_OVERWRITE
};

/*
 * Defines the buffers and describes the clock, in one source file and outside any function. Each
 * core gets packet_count packets, at least 2, of packet_bytes: a multiple of 8 from 128 to 32,768.
 * The clock has 8 to 64 bits.
 */
#define SPUR_PORT(core_count, packet_count, packet_bytes, mode, clock_hz, clock_bits) \
    SPUR_PORT_(core_count, packet_count, packet_bytes, mode, clock_hz, clock_bits)

/*
 * The port defines these three. The first keeps whatever may emit on this core from running, and
 * returns what the second needs to undo that. None of the port's functions may emit.
 */
uintptr_t spur_port_mask(void);
void spur_port_unmask(uintptr_t state);
/* Counts up and wraps. Bits above clock_bits are ignored. */
uint64_t spur_port_clock(void);

/* These two are optional, and 0 if they are left out. The core is below core_count. */
uint32_t spur_port_core(void);
/* What is running: 0 in thread mode, or a number below 2^22 for each interrupt or task. */
uint32_t spur_port_context(void);

#ifndef SPUR_DISABLE

/*
 * The tracer. Each call acts on the buffer of the core that makes it, and none fails. They are safe
 * in interrupts that the port masks. Any other may make them only if it never returns.
 */

/* Reads the clock. It must be read, by this or by an event, at least once each time round. */
void spur_bare_tick(void);

/* For a scheduler: from now on, what runs in thread mode is that task. It is below 2^22. */
void spur_bare_set_task(uint32_t task);

/* Closes the open packet, so that it can be sent. If the buffer is full, once there is room. */
void spur_bare_flush(void);

/*
 * Sends the closed packets as frames for "spur collect", and the metadata too if it is in flash.
 * Interrupts are not masked meanwhile. Calls must not overlap, even on different cores.
 */
void spur_bare_send(void (*put)(uint8_t byte));

/* Sends all that is left, and tells the receiver that the trace is complete. */
void spur_bare_finish(void (*put)(uint8_t byte));

/*
 * In place of sending: returns the oldest closed packet as plain CTF, or NULL. It stays as it is
 * until it is released. Use these two from one place at a time.
 */
const void *spur_bare_borrow(size_t *size_bytes);
void spur_bare_release(void);

#else

#define spur_bare_tick() ((void)0)
#define spur_bare_set_task(task) ((void)(task))
#define spur_bare_flush() ((void)0)
#define spur_bare_send(put) ((void)(put))
#define spur_bare_finish(put) ((void)(put))
#define spur_bare_borrow(size_bytes) (*(size_bytes) = 0, SPUR_CAST_(const void *, NULL))
#define spur_bare_release() ((void)0)

#endif

#ifdef __cplusplus
}
#endif

#include "bare-port.h"

#endif
