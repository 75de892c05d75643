/*
 * Reading the formats that have no order of time, or no way to start in the middle. An importer
 * goes through the file once and hands over its events as they come. They are sorted into a store
 * (store.h), which is what the commands read.
 *
 * A call that returns false or NULL has filled the import's error, and the file is then refused.
 */
#ifndef SPUR_IMPORT_IMPORT_H
#define SPUR_IMPORT_IMPORT_H

#include "base/sorter.h"
#include "base/table.h"
#include "import/enumerations.h"
#include "import/float_words.h"
#include "model/source.h"

/* docs/limits.md lists these for users. */
enum {
    MOST_IMPORTED_THREADS = 250000,
    MOST_IMPORTED_STREAMS = 65536,
    MOST_NAMED_PROCESSES = 10000,
    MOST_IMPORTED_TEXT_BYTES = 32 << 20, /* of the names of threads, streams and so on */
    /* Above every number that Linux gives, and that Spur's timelines make up. */
    FIRST_NUMBER_FOR_NAME = 3 << 29,
};

#define NOT_TOLD INT64_MIN

struct imported_thread {
    int64_t process; /* or NOT_TOLD, as of a kernel's events */
    int64_t thread;  /* or NOT_TOLD, for a whole process */
    const char *name;
};

struct imported_stream {
    const char *name;
    int64_t instance; /* as in a packet */
    bool has_clock;
};

struct imported_class {
    struct literal key;
    bool is_used;
};

/* See slices.h. */
struct slices {
    struct sorter marks;
    struct table tops; /* of the stacks, by track */
    size_t empty_count;
    struct open_slice *spare;
    size_t open_bytes;
    uint64_t gap_begins, gap_ends; /* so far */
    bool has_forgotten_begins;     /* of those that were open in the file's order */
    uint64_t guessed_count;        /* of begins that another end may have meant */
    struct buffer record;
};

struct import {
    const char *path;
    uint64_t size_bytes;
    struct draft draft;
    int64_t origin_ns; /* added to all times */
    uint64_t loss_count;
    bool is_damaged;
    /* The tracer says that it dropped events, but not when. However often, that is one loss. */
    bool tells_of_drops;
    struct enumerations enumerations;
    struct float_words *float_words; /* while JSON is read; else NULL */
    struct notices notices;
    struct spur_error error;

    /* The rest is for this folder. */
    struct sorter events;
    struct slices slices;
    bool sorts_marks, needs_sorted_marks;
    uint64_t order;
    struct buffer key;
    uint32_t class, size; /* of the draft, as measured */
    struct table class_numbers, thread_numbers, stream_numbers, process_entries, omissions;
    VECTOR(struct imported_class) classes;
    VECTOR(struct imported_thread) threads; /* from 1 */
    VECTOR(struct imported_stream) streams;
    VECTOR(struct environment_entry) environment;
    VECTOR(struct omission *) omission_list;
    size_t class_bytes, text_bytes;
    struct arena arena;
};

struct importer {
    const char *format;
    bool (*read)(struct import *import);
};

/* A source_format's `open`. */
bool import_open(const struct importer *importer, const struct location *locations, size_t count,
                 unsigned threads, trace_list *traces, struct notices *notices);

struct import_terms {
    const char *path;
    uint64_t size_bytes;
    bool may_use_thread;
    bool sorts_marks;
};

/* Stream 0 has the file's name and a clock. */
bool import_init(struct import *import, struct import_terms terms);
void import_free(struct import *import);

/* Forgets all, for an importer that has learnt too late what it needed. */
bool import_restart(struct import *import);

/* Takes the draft. */
bool import_add(struct import *import);

/* A count of 0 is unknown, and so are times that are NOT_TOLD. */
bool import_add_loss(struct import *import, uint32_t stream, bool of_packets, uint64_t count,
                     struct time_range times);

/* These two give the same number for the same arguments. */
bool import_find_stream(struct import *import, struct imported_stream like, uint32_t *stream);
bool import_find_thread(struct import *import, int64_t process, int64_t thread, uint32_t *row);

/* The last name that is given holds for all events. */
bool import_name_thread(struct import *import, uint32_t row, struct literal name);
bool import_name_process(struct import *import, int64_t process, struct literal name);

/* The first of one name holds. */
bool import_describe(struct import *import, const char *name, struct literal text, bool is_integer);

/* See FOLLOWED_ENTRY. Without memory it leaves the draft failed. */
void import_note_followed(struct import *import, int64_t process);

/* An error, or with a code of 0 a warning. The format is its topic, and the place comes first. */
void import_report(struct import *import, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Counts something that Spur does not read. One warning names all such things. */
bool import_omit(struct import *import, struct literal what, uint64_t count);

/* For this folder */

/* Returns the size that the draft has when it is packed, or 0. */
size_t import_measure(struct import *import, bool numbers_class);
void import_pack(const struct import *import, void *out);

bool import_add_ranked(struct import *import, uint64_t rank, uint64_t order);

struct class_key import_key_of(const struct import *import, const struct packed_head *head);

/* Of spans that begin together, the one that holds the others comes first. */
static inline uint64_t rank_of_duration(uint64_t duration_ns)
{
    return ~duration_ns;
}

/* After the importer. It leaves the events sorted. */
bool import_finish(struct import *import);

#endif
