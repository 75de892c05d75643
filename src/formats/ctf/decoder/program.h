/* A whole schema, compiled: every plan and table that reading its streams needs. */
#ifndef SPUR_FORMATS_CTF_DECODER_PROGRAM_H
#define SPUR_FORMATS_CTF_DECODER_PROGRAM_H

#include "formats/ctf/decoder/machine.h"
#include "formats/ctf/decoder/stride.h"
#include "formats/ctf/seal.h"

struct event_program {
    struct event_class class;
    const struct gather_block *blocks; /* `values`, reduced; or NULL */
    struct plan values;
    uint32_t slot_count;
    uint32_t packet_slot_count; /* how many of them to take from the packet: all of its, or 0 */
    bool reads_header;          /* `values` starts at the event's header, not after it */
    bool is_doubtful;           /* as its class */
    struct plan skip;           /* from after the header */
    /* Where events may have missing fields, class.decode deals with those and then calls this. */
    bool (*decode_stored)(const struct event *event, struct spur_value *frame, struct arena *arena,
                          struct spur_error *error);
    const struct ctf_type *missing_bit;
    /* Where it has a format string, class.decode calls this and then makes the message. */
    bool (*decode_fields)(const struct event *event, struct spur_value *frame, struct arena *arena,
                          struct spur_error *error);
};

struct stream_program {
    const struct ctf_stream_class *class;
    struct plan context_skip;
    struct plan context_values;
    struct plan event_header;
    uint32_t packet_slot_count;
    uint32_t slot_count;          /* enough for any of its events */
    struct event_program *events; /* as in the class */
    struct stride_table strides;
    uint64_t stamp_mask; /* of the narrowest timestamp in an event's header; 0 if it has none */
    const struct ctf_type *checksum_field; /* or NULL */
    struct clock_scale scale;              /* if the class has a clock */
};

#define CTF_MAGIC UINT32_C(0xC1FC1FC1)

/* What every packet must repeat, in the fields that it has for it. */
struct packet_signature {
    uint32_t magic;
    bool has_uuid;
    uint8_t uuid[CTF_UUID_BYTES];
    /* Of a trace that is joined from several snapshots; else there are none. */
    uint8_t (*snapshot_uuids)[CTF_UUID_BYTES];
    size_t snapshot_count;
};

struct program {
    const struct ctf_schema *schema;
    struct packet_signature signature;
    struct plan packet_header;
    uint32_t packet_slot_count;     /* enough for any packet */
    struct stream_program *streams; /* as in the schema */
    /* The user's wishes, which compiling does not set. */
    const struct seal_key *key; /* or NULL */
    bool fixes_clocks;
    bool keeps_damaged;
    bool only_seeks;
};

/* What events of CTF point to. */
struct ctf_packet {
    struct packet packet;
    uint64_t end;
    const struct slot *slots; /* those of the packet's header and context */
    const char *path;
    uint64_t offset_bytes;
};

/* The program lives in the arena, and its classes belong to the trace. False without memory. */
bool program_compile(const struct ctf_schema *schema, const struct trace *trace,
                     struct arena *arena, struct program *program);

/* Takes in a change to what a stream class shows of its packet context. False without memory. */
bool program_refresh_context(struct program *program, size_t stream_index, struct arena *arena);

/* These take the ID from the roles, or the only class if there is no ID. NULL if it is unknown. */
const struct stream_program *program_find_stream(const struct program *program,
                                                 const struct roles *roles);
const struct event_program *program_find_event(const struct stream_program *stream,
                                               const struct roles *roles);

#endif
