/* An open MODMED file. */
#ifndef SPUR_FORMATS_MODMED_TRACE_H
#define SPUR_FORMATS_MODMED_TRACE_H

#include <stdatomic.h>

#include "formats/modmed/items.h"
#include "model/file_trace.h"

enum modmed_encoding {
    MODMED_JSON,
    MODMED_TSV,
    MODMED_XML,
    MODMED_CBOR,
    MODMED_ENCODING_COUNT, /* also stands for none */
};

/* The items that hold a TSV file's comments in the other encodings. */
#define FIRST_COMMENTS "comments"
#define LATER_COMMENTS "later_comments"

/* What stands beside the events. A zeroed one is empty and ready. */
struct side_items {
    item_list items;
    VECTOR(struct spur_value) comments; /* until they become an item */
    struct arena arena;
    size_t weight;
    bool is_incomplete;
};

struct modmed_trace {
    struct file_trace file;
    enum modmed_encoding encoding;
    bool may_have_later_items;
    struct side_items first_items;
    _Atomic(struct side_items *) later_items; /* from the first scan that reached the end */
};

/* By the name of its format. */
enum modmed_encoding modmed_encoding_named(const char *format);
enum modmed_encoding modmed_recognise(const struct location *location, bool *failed);

struct scanner *modmed_scanner_open(const struct stream *stream,
                                    const struct scan_request *request);

/* Reads up to the first event, for the items before it and the clock's origin. */
bool modmed_survey(struct modmed_trace *trace);

/* Fills in the message, which only printing needs. */
bool modmed_decode(const struct event *event, struct spur_value *frame, struct arena *arena,
                   struct spur_error *error);

/* These copy what they keep, and return false without memory. */
bool side_items_add(struct side_items *side, const struct item *item);
bool side_items_add_comment(struct side_items *side, const char *text, size_t size);
bool side_items_gather_comments(struct side_items *side, const char *name);
void side_items_free(struct side_items *side);

#endif
