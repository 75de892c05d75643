/*
 * The fast way to an event's values. Most bodies are runs of plain numbers with a few strings and
 * sequences between. Such plans are reduced to blocks, each a tight loop over its numbers and then
 * one other field. Nothing is checked here: a scanner has already been through the same bytes.
 */
#ifndef SPUR_FORMATS_CTF_DECODER_GATHER_H
#define SPUR_FORMATS_CTF_DECODER_GATHER_H

#include "formats/ctf/decoder/program.h"

/* Gives the class a faster decode function, if its plan can be reduced. False without memory. */
bool gather_compile(struct event_program *event, struct arena *arena);

#endif
