/*
 * The fast way from CTF to CTF. Where a source class stores whole little-endian bytes, as a layout
 * does, its events move to the output in a few copies and are never decoded.
 */
#ifndef SPUR_FORMATS_CTF_WRITER_TRANSCRIBE_H
#define SPUR_FORMATS_CTF_WRITER_TRANSCRIBE_H

#include "formats/ctf/decoder/program.h"
#include "formats/ctf/writer/classes.h"

struct transcription;

/* The class must suit the record, whose trace must be CTF. NULL if the two forms differ too much.
 */
const struct transcription *transcription_make(const struct record *record,
                                               const struct written_class *class,
                                               struct arena *arena);

static inline const char *transcription_input(const struct event *event)
{
    return (const char *)byte_at(event->packet->origin, event->position);
}

/* Appends all of an event after its header, as in base/output.h. It must start at a whole byte. */
char *transcription_run(const struct transcription *step, const struct event *event,
                        struct buffer *buffer, char *out);

#endif
