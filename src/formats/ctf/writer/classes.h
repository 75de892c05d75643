/*
 * The classes of one written trace, which grow as events come. A class of the source becomes
 * several where its events need different layouts.
 */
#ifndef SPUR_FORMATS_CTF_WRITER_CLASSES_H
#define SPUR_FORMATS_CTF_WRITER_CLASSES_H

#include "base/table.h"
#include "formats/ctf/writer/heads.h"
#include "formats/ctf/writer/origins.h"

enum {
    MOST_WRITTEN_CLASSES = 200000
};

struct written_stream_class {
    struct ctf_stream_class class;
    VECTOR(struct ctf_event_class) events;
    bool counts_ns; /* its clock is not the source's, so ticks follow from times */
    bool has_switches;
};

struct written_class {
    struct written_stream_class *stream_class;
    const struct layout
        *scopes[SCOPE_COUNT]; /* each may be NULL; all but the first index the frame */
    struct event_head head;
    enum phase phase;
    bool has_message;
};

/* Set the first five members, and zero the rest. */
struct written_schema {
    const struct write_request *request;
    const struct trace *trace;
    enum ctf_dialect dialect;
    struct seal seal;
    enum origins origins;

    struct ctf_schema schema;
    VECTOR(struct written_stream_class *) stream_classes;
    VECTOR(struct clock *) clocks;
    struct table known; /* classes of both kinds and clocks, by signature */
    size_t class_count;
    bool pretends_origin;
    int64_t earliest_loss_ns; /* or 0, if none is earlier */
    uint32_t next_stream_class_id;
    struct arena scratch;
    struct buffer signature;
};

static inline struct head_form classes_head_form(const struct written_schema *written,
                                                 bool has_clock)
{
    return (struct head_form){written->dialect, has_clock, written->seal,
                              written->trace->has_checksums || written->trace->is_formless,
                              written->trace->has_process_instances};
}

/* Whether the record's message says more than its name. */
static inline bool record_has_message(const struct record *record)
{
    const struct spur_value *message = frame_extra(record->frame, record->class->message_end);
    const char *name = record->class->name;
    return message && !record->class->annotations.format &&
           !(name && strlen(name) == message->count &&
             memcmp(name, message->as.text, message->count) == 0);
}

/* Returns a class that suits the record, or NULL. For `counts`, see struct layout_maker. */
const struct written_class *classes_find(struct written_schema *written,
                                         const struct record *record, bool counts,
                                         struct spur_error *error);

/* For a stream that has losses, and no event. */
struct written_stream_class *classes_find_bare_stream(struct written_schema *written,
                                                      const struct stream *stream,
                                                      struct spur_error *error);

/* Appends the metadata, having made sure that it can be read. */
bool classes_describe(struct written_schema *written, struct buffer *out, struct spur_error *error);

void classes_free(struct written_schema *written);

#endif
