/*
 * The receiver's directory, and the folder of each sender in it. All names are made here and from
 * numbers, so that a sender has no say in any path.
 */
#ifndef SPUR_TRANSPORT_STORE_H
#define SPUR_TRANSPORT_STORE_H

#include "tracer/linux/privacy.h"
#include "tracer/metadata/manifest.h"
#include "transport/description.h"
#include "transport/receiver.h"

enum {
    ORIGIN_BYTES = 128
};

/* With all else that the senders of one receiver share. */
struct store {
    struct receiver_options options;
    struct given_metadata given; /* its path is NULL if there is none */
    int fd;
    int live_fd;
    struct tenure tenure;
    uint64_t room_bytes;
    uint64_t last_number;
    size_t held_bytes; /* in memory */
    uint32_t sender_count;
    bool had_sender;
    bool first_has_ended;
    bool had_error;
    bool is_stopped; /* before its input has ended */
    int64_t now_ms;
};

/* Its directory is made with its first file. */
struct folder {
    struct store *store; /* NULL unless it is open */
    char origin[ORIGIN_BYTES];
    char name[32];
    int fd;
    int live_fd;
    struct tenure tenure;
    bool is_first;
    bool has_failed;
    uint64_t size_bytes;
    uint64_t metadata_bytes;
    bool has_manifest; /* metadata in packets, or in one JSON array, has no place for one */
    enum manifest_syntax syntax;
    bool keeps_live_file; /* which then tells, in a manifest's stead, that it is not whole */
};

/* For a store that is zeroed but for its options. It must be closed in any case, which may be
 * repeated. */
bool store_open(struct store *store, struct spur_error *error);
void store_close(struct store *store);

void store_tell(struct store *store, enum receiver_news news, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* False if there are too many. */
bool folder_open(struct folder *folder, struct store *store, const char *origin);

/* Starts the line with the folder's path or, before it has one, with the sender's origin. */
void folder_tell(const struct folder *folder, enum receiver_news news, const char *format, ...)
    PRINTF_LIKE(3, 4);

/*
 * Adds all the bytes or none to a file of *file_bytes, and tells of the first failure. A note of
 * losses is written even past the limit on disk use.
 */
bool folder_append(struct folder *folder, const char *name, uint64_t *file_bytes, const void *data,
                   size_t size, bool is_note);

/* Adds text that the schema was parsed from. The first is followed by the manifest's opening. */
bool folder_add_metadata(struct folder *folder, const struct ctf_schema *schema, const char *text,
                         size_t size);

struct conclusion {
    bool is_finished;    /* the sender has come to its end */
    const char *missing; /* why events are missing that no packet shows; or NULL */
    const struct manifest_file *files;
    size_t file_count;
};

/* Writes the manifest's last records, or else leaves it open. */
void folder_conclude(struct folder *folder, const struct conclusion *conclusion);

void folder_mark(const struct folder *folder, uint64_t time_ticks);

/* Does nothing unless it is open. */
void folder_close(struct folder *folder);

#endif
