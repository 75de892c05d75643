/* What the four encoders share. Each is given whole events, as lists of items. */
#ifndef SPUR_FORMATS_MODMED_WRITER_H
#define SPUR_FORMATS_MODMED_WRITER_H

#include "base/output.h"
#include "formats/modmed/trace.h"
#include "model/writer.h"

struct modmed_writer {
    struct writer writer;
    const struct write_request *request;
    const struct encoder *encoder;
    void *state; /* the encoder's */
    struct buffer out;
    bool has_told_of_labels;
    bool lacks_memory;
    bool is_wrapped; /* items stand beside the events, or may come to */
    uint64_t event_count;
    VECTOR(struct spur_notice) early_losses; /* with no time; their messages are gone */

    /* The event being written. No item is null, and _elapsed_s is not among them. */
    item_list items;
    struct literal prepared; /* further items, as put_items has encoded them */
    struct arena arena;
    int64_t time_ns;
    int128_t elapsed_attos;
    int64_t origin_ns; /* of the first event */
    int128_t origin_attos;
    struct foreign *foreign;
};

struct encoder {
    size_t state_bytes; /* which start as zeros */
    void (*begin)(struct modmed_writer *writer, const item_list *side_items);
    void (*put_event)(struct modmed_writer *writer);
    void (*end)(struct modmed_writer *writer, const item_list *side_items);
    void (*close)(void *state); /* or NULL */
    /* Of an event, after its first, as put_event takes them from `prepared`; or NULL. */
    void (*put_items)(struct modmed_writer *writer);
};

extern const struct encoder json_encoder, tsv_encoder, xml_encoder, cbor_encoder;

#define WRITER_WARN(writer, cause) \
    notices_warn_once((writer)->request->notices, "%s: " cause, (writer)->request->name)

static inline bool writer_needs(struct modmed_writer *writer, bool has_memory)
{
    writer->lacks_memory |= !has_memory;
    return has_memory;
}

/* NULL for a trace of another format. */
const struct modmed_trace *writer_as_modmed(const struct trace *trace);

/* A null value adds nothing. */
void writer_add(struct modmed_writer *writer, enum item_role role, struct spur_value value);

/* These make values that last until the next event. */
struct spur_value writer_copy_text(struct modmed_writer *writer, const char *text, size_t size);
struct spur_value writer_timestamp(struct modmed_writer *writer);

/* Returns the string, with U+FFFD and a warning for whatever is not UTF-8. */
struct spur_value writer_valid_text(struct modmed_writer *writer, struct spur_value text);

/* Adds the items, but for the time, of an event from another format. */
void foreign_add_event(struct modmed_writer *writer, const struct record *record);
void foreign_add_environment(struct modmed_writer *writer, const struct trace *trace,
                             item_list *side_items);
void foreign_free(struct foreign *foreign);

#endif
