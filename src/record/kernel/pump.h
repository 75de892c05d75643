/*
 * Moves events from the kernel's buffer of each CPU into the session's rings.
 *
 * The kernel overwrites its oldest page when a buffer is full, and flags the next page that we
 * read. That page also tells how many events are missing, if it has room for the number. The CPU's
 * statistics have the total.
 */
#ifndef SPUR_RECORD_KERNEL_PUMP_H
#define SPUR_RECORD_KERNEL_PUMP_H

#include "record/kernel/catalog.h"
#include "tracer/linux/feeder.h"

struct pump {
    const struct catalog *catalog;
    VECTOR(struct pump_cpu *) cpus;
    size_t page_bytes;
    char *payload;
    uint64_t since_ns; /* what comes earlier is our own doing */
    bool had_events;   /* since this was last cleared, or still has one in hand */
};

/* Fills a zeroed pump. Close it after a failure too. */
bool pump_open(struct pump *pump, const struct catalog *catalog, struct spur_error *error);

enum feed_result pump_feed(struct pump *pump, struct feeding *feeding);

/* Writes an event of our own, before the kernel has any. */
void pump_add(struct pump *pump, uint32_t class_id, const void *payload, size_t payload_bytes);

/* What to poll for the events of one of `cpus`, or -1. */
int pump_source_of(const struct pump *pump, size_t index);

/* The kernel has emptied the buffers and zeroed their statistics. */
void pump_note_emptying(struct pump *pump);

/* After the last page: counts the losses that none has told of. */
void pump_settle(struct pump *pump);

void pump_close(struct pump *pump);

#endif
