/*
 * What a format gives that stores traces. A writer takes decoded events in time order, from one
 * thread at a time. Other threads can help it before and after.
 */
#ifndef SPUR_MODEL_WRITER_H
#define SPUR_MODEL_WRITER_H

#include "model/source.h"

/* It lasts for the call. So may its class, if that has OWN_CLASS_INDEX; its stream lasts longer. */
struct track;

struct record {
    const struct event_class *class;
    const struct stream *stream;
    int64_t time_ns;
    uint64_t ticks;   /* of the stream's clock, if its trace has a schema; 0 for PHASE_END */
    enum phase phase; /* a format with no durations gets an event that has one as two */
    const struct spur_value *packet_context; /* the members of SCOPE_PACKET_CONTEXT */
    const struct spur_value *frame;          /* as the class's decode function fills it */
    int64_t process_instance;                /* as in struct packet */
    const struct track *track;               /* that pairing has found, or NULL */
    bool stands_alone;                       /* a span with no parent and no child */
    bool passes_cut; /* a span that may end after the last event that was selected */
};

/* Does the part of writing a record that needs no other record. One for each thread. */
struct preparer {
    /* Appends it to `out`, or nothing if it must go to `write`. False without memory. */
    bool (*prepare)(struct preparer *preparer, const struct record *record, struct buffer *out);
    void (*close)(struct preparer *preparer);
};

struct writer {
    bool (*write)(struct writer *writer, const struct record *record, struct spur_error *error);
    /*
     * Or NULL. Writes events without decoding them, as long as it can, and sets *taken to their
     * count. The next one must go to `write`.
     */
    bool (*write_undecoded)(struct writer *writer, const struct event *const *events, size_t count,
                            size_t *taken, struct spur_error *error);
    /*
     * One with a begin, and neither end nor count, lasts until its stream's next event. Its stream
     * is NULL if the inputs have none to give it.
     */
    bool (*write_loss)(struct writer *writer, const struct notice *loss, struct spur_error *error);
    /* Or NULL. On any thread; NULL without memory. It warns as the writer does, but to `warnings`.
     */
    struct preparer *(*open_preparer)(const struct writer *writer, struct notices *warnings);
    bool (*write_prepared)(struct writer *writer, const char *prepared, size_t size,
                           struct spur_error *error);
    /* Or NULL. On any thread, beside the others: does work that the writer has put off. */
    void (*catch_up)(struct writer *writer);
    /* Completes the output. Without it, the output is thrown away. */
    bool (*finish)(struct writer *writer, struct spur_error *error);
    void (*close)(struct writer *writer);
};

/* How CTF packets are stored. The numbers are those of the format's scheme fields; 0 is none. */
struct seal_options {
    uint8_t compression;
    uint8_t checksum;
    const char *key_path; /* encrypts, if not NULL */
};

/* The names of those numbers, each list ending with NULL. */
#define COMPRESSION_NAMES "none", "bzip2", "gzip", "xz", "zstd", NULL
#define CHECKSUM_NAMES "none", "md5", "sha1", "crc32", NULL

/* Takes whole packets, in place of a file. */
struct outlet {
    bool (*send)(struct outlet *outlet, const char *packets, size_t size, struct spur_error *error);
    bool takes_single_packets;
};

struct write_request {
    const char *format;    /* its name in the table */
    const char *name;      /* of the output, for messages */
    int fd;                /* the empty file to fill, or else... */
    const char *directory; /* ...the empty directory, or else... */
    struct outlet *outlet; /* ...for a format that can_send */
    /* Every record's trace is one of these. They outlast the writer. */
    struct trace *const *traces;
    size_t trace_count;
    size_t class_index_count; /* every class's index is below it */
    struct seal_options seal;
    bool clocks_agree; /* by the user's word */
    bool has_helpers;  /* other threads will call catch_up */
    /* Whatever the format cannot hold is named here, once: see notices_warn_once. */
    struct notices *notices;
    bool (*should_stop)(void); /* for `copy` to ask now and then */
};

struct sink_format {
    bool is_directory;
    bool has_durations;
    bool takes_seals;
    bool can_send;
    bool has_tags;         /* for begins and ends, whose names need not be alike */
    bool merges_processes; /* of one number, whatever their traces */
    bool keeps_owners;     /* process instances and the names of threads, outside the context */
    /* The request outlasts the writer. */
    struct writer *(*open)(const struct write_request *request, struct spur_error *error);
    /*
     * Or NULL. Stores the traces whole without decoding them, if it can, and sets *copied.
     * Otherwise it leaves the output empty.
     */
    bool (*copy)(const struct write_request *request, bool *copied, struct spur_error *error);
};

#endif
