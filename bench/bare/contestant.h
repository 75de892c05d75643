/* Three events, which each contestant records with interrupts masked. */
#ifndef CONTESTANT_H
#define CONTESTANT_H

#include <stdint.h>

void prepare(void);
void trace_one(uint32_t number);
void trace_pair(uint32_t small, uint64_t large);
void trace_note(uint8_t code, const char *text);
/* Closes the open packet, and hands the packets over. */
void conclude(void);

/* The driver has this one. */
void deliver(const void *packet, uint32_t size_bytes);

#endif
