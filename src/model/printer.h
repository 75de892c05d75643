/* What a format gives that turns events into a flow of bytes, slice by slice, on any thread. */
#ifndef SPUR_MODEL_PRINTER_H
#define SPUR_MODEL_PRINTER_H

#include "base/calendar.h"
#include "model/source.h"

/* Events in their final order, then perhaps a notice. */
struct slice {
    const struct event **events;
    size_t count;
    const struct notice *notice;
    /* Of the latest event before these that had a clock; SPUR_NO_TIME if there was none. */
    int64_t previous_time_ns;
    uint64_t previous_ticks;
    int64_t notice_time_ns; /* its place in its stream */
    uint64_t events_before; /* set only for printers */
};

/* Babeltrace's --names. */
enum {
    NAMES_PAYLOAD = 1,
    NAMES_CONTEXT = 2,
    NAMES_SCOPE = 4,
    NAMES_HEADER = 8,
};

/* Babeltrace's --fields, in the order of printing. */
enum {
    FIELDS_TRACE = 1,
    FIELDS_HOSTNAME = 2,
    FIELDS_DOMAIN = 4,
    FIELDS_PROCNAME = 8,
    FIELDS_VPID = 16,
    FIELDS_LOGLEVEL = 32,
    FIELDS_EMF = 64,
};

struct print_options {
    enum time_style time_style;
    bool in_utc;
    bool cycles;
    bool no_delta;
    bool no_messages;
    bool debug_info;
    bool color;
    bool on_terminal;
    bool losses; /* as lines of the output */
    bool is_for_reading_back;
    unsigned names;
    unsigned fields;
};

/* One for each thread. What it prints depends only on the slice. */
struct printer {
    /* Appends to out. An event that cannot be decoded goes to faults. False without memory. */
    bool (*print)(struct printer *printer, const struct slice *slice, struct buffer *out,
                  struct notices *faults);
    void (*close)(struct printer *printer);
};

/* Returns NULL without memory. */
typedef struct printer *printer_opener(const struct print_options *options,
                                       size_t class_index_count);

#endif
