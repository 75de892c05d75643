/*
 * A session: one recording's shared memory. It is a sparse file in /dev/shm, for its owner only,
 * which the recorder creates and each traced process, a member, maps.
 *
 *     | struct session_header, with the event classes | gap | ring 0 | gap | ring 1 | ...
 *
 * claim.h tells how a member gets a ring, and room.h how that gets its memory. The gaps hold
 * nothing: they have the spare pages of the views through which core files get the buffers (see
 * memory.h). A ring of the reserve is larger than the others, and takes the places of several.
 *
 * Who is alive. Locks on single bytes of the file tell. Each is held through a mapping, so it
 * survives the closing of descriptors, and the kernel drops it at exit, exec or death.
 *
 *     SESSION_LOCK_RECORDER    the recorder's
 *     SESSION_LOCK_MEMBERS     shared by the members, and inherited by fork(); the recorder waits
 *                              for it to learn that the last has gone, and none joins meanwhile
 *     SESSION_LOCK_CONTROL     that of the controller whose request is being answered
 *     SESSION_LOCK_RINGS + n   that of the process that writes ring n; not inherited
 *
 * The doorbell. After closing a packet or adding a class, a member increments `doorbell`, and wakes
 * the recorder if `recorder_sleeps`. The recorder reads `doorbell`, does its work, sets
 * `recorder_sleeps`, and sleeps unless `doorbell` has changed. All of this is sequentially
 * consistent, so one side sees the other. Only the recorder clears its flag, so a member that dies
 * halfway cannot make it deaf.
 *
 * Changes. Only the recorder changes the rules or a class's conditions, or ends the session, and it
 * then raises `generation`. member.h tells how members learn of it.
 *
 * Requests. A controller fills `request`, increments `asked` and rings the doorbell. The recorder
 * fills in the answer, and sets `answered` to the same number.
 *
 * Nobody takes anything here on trust, and each has its own copy of the settings.
 */
#ifndef SPUR_TRACER_LINUX_SESSION_H
#define SPUR_TRACER_LINUX_SESSION_H

#include <limits.h>
#include <string.h>

#include "tracer/linux/class_table.h"
#include "tracer/linux/clock.h"
#include "tracer/linux/rules.h"
#include "tracer/linux/settings.h"
#include "tracer/linux/thread_log.h"

#define SESSION_FOLDER "/dev/shm"
#define SESSION_PATH_PREFIX SESSION_FOLDER "/spur-"
/* The recorder's children find the paths of their sessions here, with colons between them. */
#define SESSION_VARIABLE "SPUR_SESSION"

/* The last byte is the layout's version. */
#define SESSION_MAGIC "SpurShm\3"
#define RING_MAGIC "SpurRng\3"

enum {
    LARGEST_PAGE_BYTES = 64 << 10,
    RING_GAP_BYTES = LARGEST_PAGE_BYTES,
    SESSION_MOST_FORKS = 256,
    SESSION_RESCUE_OFFERS = 64,
    SESSION_NEWCOMERS = 256,
    SESSION_MOST_NOTES = 16,
    SESSION_NOTE_BYTES = 192,
    SESSION_PATH_BYTES = 64,
    SESSION_LINE_BYTES = 1024,
    REQUEST_TEXT_BYTES = 4096,
    /* Members remember this much of a generation, which is never all zeroes. */
    GENERATION_BITS = 22,
};

enum session_lock {
    SESSION_LOCK_RECORDER,
    SESSION_LOCK_MEMBERS,
    SESSION_LOCK_CONTROL,
    SESSION_LOCK_RINGS,
};

enum request_kind {
    REQUEST_ENABLE,
    REQUEST_DISABLE,
    REQUEST_FILTER,
    REQUEST_SNAPSHOT,
};

struct session_request {
    uint32_t kind;
    uint32_t level;
    char text[REQUEST_TEXT_BYTES]; /* and then the answer */
    int32_t error;                 /* an errno */
};

struct session_header {
    char magic[8];
    uint32_t header_bytes;
    uint32_t word_bytes;
    struct settings settings;
    char directory[PATH_MAX]; /* only to be shown, and to tell sessions apart */
    int32_t founder_id;       /* the program that started the recorder for SPUR_OUTPUT, or 0 */
    _Atomic int32_t recorder_id;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t generation;
    _Atomic uint8_t has_conditions;
    _Atomic uint8_t ended;
    _Atomic uint8_t nobody_drains; /* so no writer may wait for room */
    _Atomic uint8_t founder_gone;
    _Atomic uint8_t stop_wanted;
    _Atomic uint8_t is_followed;  /* a reader wants events as they happen */
    _Atomic uint8_t awaits_event; /* see rounds.h */
    _Atomic uint8_t is_strict;    /* events keep their order with the kernel's: see timebase.h */
    struct rules rules[2];        /* the generation's lowest bit tells which is in force */

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t sequence;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t doorbell;
    _Atomic uint32_t recorder_sleeps;
    _Atomic uint8_t snapshot_wanted;
    _Atomic uint8_t had_oversized_event;
    _Atomic uint8_t had_unknown_class;
    _Atomic uint64_t lost_without_ring;
    _Atomic uint32_t asked;
    _Atomic uint32_t answered;
    struct session_request request;

    _Atomic int64_t spent_bytes; /* of /dev/shm */
    _Atomic uint32_t rings_claimed;
    _Atomic uint32_t next_to_adopt; /* where the last search for a ring to adopt ended */
    _Atomic uint8_t ring_states[SESSION_MOST_RINGS]; /* not 0 once the ring is published */
    uint8_t ring_groups[SESSION_MOST_RINGS];

    /* In release 1.0 the classes began here: see migration.h. */
    _Atomic uint64_t ring_holders[SESSION_MOST_RINGS];
    _Atomic int64_t budget_bytes;
    _Atomic uint32_t head_start_bytes; /* see room.c */
    _Atomic uint8_t lacked_memory;
    _Atomic uint32_t packets_taken; /* by the recorder */
    _Atomic uint32_t stalled_at;    /* 1 more than that was when writers last gave way in vain */
    _Atomic uint32_t join_count;
    _Atomic uint32_t process_count; /* the latest instance that was given out */
    struct clock_origin clock_origin;
    _Atomic int32_t forks[SESSION_MOST_FORKS];     /* see forks.h */
    uint8_t is_compressed;                         /* the files of the trace are */
    uint8_t has_private_rings;                     /* see claim.h */
    uint8_t names_classes;                         /* see hooks.h */
    _Atomic uint64_t newcomers[SESSION_NEWCOMERS]; /* see take_instance() in member.c */
    _Atomic uint32_t newcomer_copies[SESSION_NEWCOMERS];
    _Atomic uint32_t note_count;
    char notes[SESSION_MOST_NOTES][SESSION_NOTE_BYTES]; /* why events are missing */
    _Atomic uint32_t untimed_spans;                     /* see timed_spans.h */
    struct rescue_offer {                               /* see rescue.h */
        _Atomic uint32_t state;
        uint32_t offset; /* of its room, in the class table */
        uint32_t room_bytes;
    } offers[SESSION_RESCUE_OFFERS];
    struct thread_log threads;

    struct class_table classes;
};

/* One process's view of a session. */
struct session {
    struct session_header *header;
    struct settings settings;
    uint64_t first_ring_bytes;
    uint64_t ring_stride_bytes;
    char path[SESSION_PATH_BYTES];

    /* A member's further mappings, all hidden. */
    void *membership; /* it holds SESSION_LOCK_MEMBERS */
    void *first_page; /* rings are mapped from it once the file can no longer be opened */
    void *core_view;  /* of the header; NULL if the buffers stay out of core files */
};

static inline bool session_is_path(const char *path)
{
    size_t prefix_bytes = strlen(SESSION_PATH_PREFIX);
    return strncmp(path, SESSION_PATH_PREFIX, prefix_bytes) == 0 &&
           !strchr(path + prefix_bytes, '/');
}

static inline uint64_t session_whole_pages(uint64_t size_bytes)
{
    return size_bytes + -size_bytes % LARGEST_PAGE_BYTES;
}

static inline size_t session_ring_bytes(const struct session *session, uint32_t group)
{
    struct ring_geometry geometry = session->settings.groups[group].geometry;
    return session_whole_pages(ring_slot_offset(geometry.slot_bytes, geometry.slot_count));
}

static inline uint64_t session_ring_offset(const struct session *session, uint32_t index)
{
    return session->first_ring_bytes + index * session->ring_stride_bytes;
}

/* How many indexes a ring of that group takes. */
static inline uint32_t session_ring_places(const struct session *session, uint32_t group)
{
    return (session_ring_bytes(session, group) + RING_GAP_BYTES - 1) / session->ring_stride_bytes +
           1;
}

/* In a member's memory, a ring follows the view of it and of its gap that core files get. */
static inline size_t session_view_bytes(const struct session *session, uint32_t group)
{
    return session->core_view ? RING_GAP_BYTES + session_ring_bytes(session, group) : 0;
}

static inline char *session_ring_place(const struct session *session, uint32_t group,
                                       struct ring *ring)
{
    return (char *)ring - session_view_bytes(session, group);
}

static inline uint64_t session_file_bytes(const struct session *session)
{
    return session_ring_offset(session, session->settings.most_rings);
}

/* The group of a ring that is published, or else MOST_GROUPS. */
static inline uint32_t session_group_of(const struct session *session, uint32_t index)
{
    uint32_t group =
        session->header->ring_states[index] ? session->header->ring_groups[index] : MOST_GROUPS;
    return group < settings_count_with_reserve(&session->settings) &&
                   index + session_ring_places(session, group) <= session->settings.most_rings
               ? group
               : MOST_GROUPS;
}

/* Takes the settings from a header that has that size in its file, and checks them. */
bool spur_session_adopt_header(struct session *session, struct session_header *header,
                               size_t header_bytes, size_t gap_bytes);

/* The side of the recorder and of controllers */

/* Returns a descriptor that holds SESSION_LOCK_RECORDER, or -1 with errno. */
int spur_session_create(struct session *session, const struct settings *settings);

/*
 * Maps the header. Returns a descriptor, or -1 with errno: EPROTO for another layout. Of what a
 * killed recorder of an earlier release has left, the header is a copy in today's layout.
 */
int spur_session_map(struct session *session, const char *path);
void spur_session_unmap(struct session *session, int fd);

/* Returns NULL on failure. */
struct ring *spur_session_map_ring(const struct session *session, int fd, uint32_t index,
                                   uint32_t group);

/* Raises the generation, with these rules in force. */
void spur_session_announce(const struct session *session, const struct rules *rules);

/* Returns when every event that begins will heed what was announced, or posted to a mailbox. */
void spur_session_await_heeding(void);

/* A member's side. These and the rest are safe in signal handlers, but may change errno. */

/* Fails with errno: EPROTO for another layout, and ESRCH if the recording is over. */
bool spur_session_join(struct session *session, const char *path);

/* Gives up SESSION_LOCK_MEMBERS. The header and the rings stay mapped. */
void spur_session_leave(struct session *session);

/* Puts zeroed memory in the place of the header, for the sake of threads that still use it. */
void spur_session_retire(const struct session *session);

void spur_session_ring_doorbell(const struct session *session);
/* This one keeps errno. */
void spur_session_want_snapshot(const struct session *session);
bool spur_session_has_recorder(const struct session *session);

#endif
