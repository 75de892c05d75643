/* What is settled when a session is made. Whoever uses it keeps a copy, which it has checked. */
#ifndef SPUR_TRACER_LINUX_SETTINGS_H
#define SPUR_TRACER_LINUX_SETTINGS_H

#include "tracer/core/small.h"
#include "tracer/linux/clock.h"

enum {
    UUID_TEXT_BYTES = 37,
    SYSTEM_NAME_BYTES = 65,
    SESSION_MOST_RINGS = 4096,
    MOST_GROUPS = 8,
    MOST_GROUP_PATTERN_BYTES = 256,
    SMALLEST_BUFFER_BYTES = 8 << 10,
    DEFAULT_BUFFER_BYTES = 16 << 20,
    RESERVE_BYTES = 128 << 20,
    LARGEST_BUFFER_BYTES = 1 << 30,
    SMALLEST_PACKET_BYTES = 4 << 10,
    LARGEST_PACKET_BYTES = 4 << 20,
    MOST_SLOTS = 4096,
};

/* What happens when a ring is full. */
enum group_mode {
    MODE_DISCARD,
    MODE_BLOCKING,
    MODE_FLIGHT,
    MODE_COUNT,
};

/* Both end with NULL. */
extern const char *const spur_mode_names[MODE_COUNT + 1];
extern const char *const spur_level_names[LOWEST_LEVEL + 2];

/* Optional values of each event. Those that the filter can use come first. */
enum context {
    CONTEXT_THREAD_NAME,
    CONTEXT_CPU,
    CONTEXT_NUMA_NODE,
    CONTEXT_USER,
    CONTEXT_GROUP,
    CONTEXT_HIT_COUNT,
    CONTEXT_SEQUENCE,
    CONTEXT_CYCLES,
    CONTEXT_INSTRUCTIONS,
    CONTEXT_CACHE_MISSES,
    CONTEXT_BRANCH_MISSES,
    CONTEXT_PAGE_FAULTS,
    CONTEXT_TASK_CLOCK,
    CONTEXT_COUNT,
    FIRST_COUNTER = CONTEXT_CYCLES,
};

extern const struct spur_site_field spur_context_fields[CONTEXT_COUNT];

struct group {
    struct ring_geometry geometry;
    uint32_t mode;
    char patterns[MOST_GROUP_PATTERN_BYTES]; /* globs, with commas between them */
};

struct trace_identity {
    uint8_t uuid[UUID_BYTES];
    char uuid_text[UUID_TEXT_BYTES];
    char boot_id[UUID_TEXT_BYTES]; /* it names the clock; the trace's UUID if it is unknown */
    char hostname[SYSTEM_NAME_BYTES];
    char kernel_release[SYSTEM_NAME_BYTES];
    char machine[SYSTEM_NAME_BYTES];
    char command[SYSTEM_NAME_BYTES];
    int32_t command_id;
    uint32_t epoch_offset_ns;
    int64_t epoch_offset_s; /* what CLOCK_REALTIME was when the clock was 0 */
    uint64_t start_ns;
};

/* The flags are bytes, since a bool from shared memory may be neither true nor false. */
struct settings {
    struct trace_identity identity;
    uint8_t is_ctf2;
    uint8_t is_aligned;
    uint8_t is_per_thread;
    uint8_t stays_out_of_cores;
    uint32_t contexts; /* a bit for each */
    uint32_t most_payload_bytes;
    uint32_t most_rings;
    uint32_t group_count;
    /*
     * The first has the events that no other matches. The one after the last, unless it is zeroed,
     * is the reserve: its rings take the first group's events while that group's are full.
     */
    struct group groups[MOST_GROUPS];
};

static inline bool settings_have_reserve(const struct settings *settings)
{
    return settings->group_count < MOST_GROUPS &&
           settings->groups[settings->group_count].geometry.slot_count;
}

/* 0 if that group has none. */
static inline uint32_t settings_reserve_of(const struct settings *settings, uint32_t group)
{
    return group == 0 && settings_have_reserve(settings) ? settings->group_count : 0;
}

static inline bool settings_is_reserve(const struct settings *settings, uint32_t group)
{
    return group == settings->group_count;
}

/* The groups that may have rings. */
static inline uint32_t settings_count_with_reserve(const struct settings *settings)
{
    return settings->group_count + settings_have_reserve(settings);
}

/* With one group, and no identity. */
struct settings spur_settings_default(void);

/* A packet size of 0 chooses one. The result may have too few or too many slots. */
struct ring_geometry spur_settings_geometry(size_t buffer_bytes, size_t packet_bytes,
                                            enum group_mode mode);

/* For groups that are settled, if the user has left the size of the first to us. */
void spur_settings_add_reserve(struct settings *settings);

/* Ends each text, and returns whether the numbers are in bounds. */
bool spur_settings_check(struct settings *settings);

bool spur_settings_have_flight(const struct settings *settings);

/* Returns how many there are. */
size_t spur_settings_list_contexts(const struct settings *settings,
                                   struct spur_site_field fields[CONTEXT_COUNT]);

/* These fail with errno. The first leaves the command as it is. */
bool spur_identity_make(struct trace_identity *identity, struct clock_origin origin);
bool spur_identity_renew_uuid(struct trace_identity *identity);

/* Takes the last part of a path. */
void spur_identity_set_command(struct trace_identity *identity, const char *path, int32_t id);

#endif
