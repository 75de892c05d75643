/* What a receiver needs of CTF metadata: how to read a packet's head, and how to change it. */
#ifndef SPUR_TRANSPORT_DESCRIPTION_H
#define SPUR_TRANSPORT_DESCRIPTION_H

#include "formats/ctf/reader/packet.h"
#include "model/source.h"

/* A zeroed one is empty. It must not move. */
struct description {
    struct ctf_schema *schema;
    struct arena arena;
    struct trace trace;
    struct program program;
    struct slot *slots;
};

/* The file of --metadata. */
struct given_metadata {
    const char *path;
    struct buffer text;
    uint32_t hash; /* by which a sender names it */
    struct description description;
};

/* Replaces what it held. The name is for messages. */
bool description_parse(struct description *description, const char *name, const void *text,
                       size_t size, struct spur_error *error);
void description_free(struct description *description);

/* Whether every packet tells its size. */
bool description_has_sizes(const struct description *description);

/* The bytes must be followed by READ_SLACK_BYTES. A packet with no fitting size is HEAD_BAD. */
enum head_status description_read_head(const struct description *description, const uint8_t *bytes,
                                       size_t size, struct packet_head *head,
                                       struct spur_error *cause);

/*
 * Sets a field of a head that was read, to as much of the value as it holds. False if there is no
 * such field of whole bytes at a fixed place.
 */
bool description_set(const struct description *description, uint64_t stream_class_id,
                     uint8_t *bytes, enum ctf_role role, uint64_t value);

/* Gives a head that was changed its checksums again, if it has any. */
void description_renew_crcs(const struct description *description, uint8_t *bytes,
                            uint64_t head_bits, bool is_emptied);

bool given_metadata_load(struct given_metadata *given, const char *path, struct spur_error *error);
void given_metadata_free(struct given_metadata *given);

#endif
