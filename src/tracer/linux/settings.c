#include "tracer/linux/settings.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>

#ifndef SPUR_ALIGNED_FIELDS
#define SPUR_ALIGNED_FIELDS 0
#endif

enum {
    UUID_VERSION_DIGIT = 14,
    USUAL_PACKET_BYTES = 256 << 10,
    PREFERRED_SLOT_COUNT = 8,
    /* A flight recorder forgets a whole packet at a time. */
    PREFERRED_FLIGHT_SLOT_COUNT = 16,
};

const char *const spur_mode_names[MODE_COUNT + 1] = {"discard", "blocking", "flight", NULL};
const char *const spur_level_names[LOWEST_LEVEL + 2] = {
    "emergency", "alert", "critical", "error", "warning", "notice", "info", "debug", NULL};

const struct spur_site_field spur_context_fields[CONTEXT_COUNT] = {
    [CONTEXT_THREAD_NAME] = {.name = "procname", .shape = SPUR_SHAPE_STRING},
    [CONTEXT_CPU] = {.name = "cpu", .scalar = SPUR_SCALAR_U16},
    [CONTEXT_NUMA_NODE] = {.name = "numa_node", .scalar = SPUR_SCALAR_U16},
    [CONTEXT_USER] = {.name = "vuid", .scalar = SPUR_SCALAR_U32},
    [CONTEXT_GROUP] = {.name = "vgid", .scalar = SPUR_SCALAR_U32},
    [CONTEXT_HIT_COUNT] = {.name = "hit_count", .scalar = SPUR_SCALAR_U64},
    [CONTEXT_SEQUENCE] = {.name = "sequence", .scalar = SPUR_SCALAR_U64},
    [CONTEXT_CYCLES] = {.name = "cycles", .scalar = SPUR_SCALAR_I64},
    [CONTEXT_INSTRUCTIONS] = {.name = "instructions", .scalar = SPUR_SCALAR_I64},
    [CONTEXT_CACHE_MISSES] = {.name = "cache_misses", .scalar = SPUR_SCALAR_I64},
    [CONTEXT_BRANCH_MISSES] = {.name = "branch_misses", .scalar = SPUR_SCALAR_I64},
    [CONTEXT_PAGE_FAULTS] = {.name = "page_faults", .scalar = SPUR_SCALAR_I64},
    [CONTEXT_TASK_CLOCK] = {.name = "task_clock", .scalar = SPUR_SCALAR_I64},
};

struct ring_geometry spur_settings_geometry(size_t buffer_bytes, size_t packet_bytes,
                                            enum group_mode mode)
{
    size_t preferred = mode == MODE_FLIGHT ? PREFERRED_FLIGHT_SLOT_COUNT : PREFERRED_SLOT_COUNT;
    if (!packet_bytes)
        for (packet_bytes = USUAL_PACKET_BYTES;
             packet_bytes > SMALLEST_PACKET_BYTES && buffer_bytes / packet_bytes < preferred;)
            packet_bytes /= 2;
    packet_bytes += -packet_bytes % CACHE_LINE_BYTES;
    return (struct ring_geometry){packet_bytes, buffer_bytes / packet_bytes};
}

struct settings spur_settings_default(void)
{
    return (struct settings){
        .is_aligned = SPUR_ALIGNED_FIELDS,
        .most_payload_bytes = LARGEST_PACKET_BYTES,
        .most_rings = SESSION_MOST_RINGS,
        .group_count = 1,
        .groups = {{.geometry = spur_settings_geometry(DEFAULT_BUFFER_BYTES, 0, MODE_DISCARD)}},
    };
}

void spur_settings_add_reserve(struct settings *settings)
{
    if (settings->groups[0].mode != MODE_DISCARD || settings->group_count == MOST_GROUPS)
        return;
    uint32_t slot_bytes = settings->groups[0].geometry.slot_bytes;
    uint32_t slot_count = RESERVE_BYTES / slot_bytes;
    settings->groups[settings->group_count].geometry =
        (struct ring_geometry){slot_bytes, slot_count < MOST_SLOTS ? slot_count : MOST_SLOTS};
}

static bool check_group(struct group *group)
{
    struct ring_geometry geometry = group->geometry;
    group->patterns[sizeof group->patterns - 1] = '\0';
    return group->mode < MODE_COUNT && geometry.slot_bytes >= SMALLEST_PACKET_BYTES &&
           geometry.slot_bytes <= LARGEST_PACKET_BYTES &&
           geometry.slot_bytes % CACHE_LINE_BYTES == 0 &&
           geometry.slot_count >= RING_FEWEST_SLOTS && geometry.slot_count <= MOST_SLOTS &&
           (uint64_t)geometry.slot_bytes * geometry.slot_count <= LARGEST_BUFFER_BYTES;
}

static bool is_uuid(const char text[UUID_TEXT_BYTES])
{
    return !text[UUID_TEXT_BYTES - 1] && strspn(text, "0123456789abcdef-") == UUID_TEXT_BYTES - 1;
}

bool spur_settings_check(struct settings *settings)
{
    struct trace_identity *identity = &settings->identity;
    char *names[] = {identity->hostname, identity->kernel_release, identity->machine,
                     identity->command};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        names[i][SYSTEM_NAME_BYTES - 1] = '\0';
    bool is_sound = is_uuid(identity->uuid_text) && is_uuid(identity->boot_id) &&
                    settings->contexts < 1 << CONTEXT_COUNT &&
                    settings->most_rings <= SESSION_MOST_RINGS && settings->group_count &&
                    settings->group_count <= MOST_GROUPS;
    for (uint32_t i = 0; is_sound && i < settings_count_with_reserve(settings); i++)
        is_sound = check_group(&settings->groups[i]);
    return is_sound;
}

bool spur_settings_have_flight(const struct settings *settings)
{
    for (uint32_t i = 0; i < settings->group_count; i++)
        if (settings->groups[i].mode == MODE_FLIGHT)
            return true;
    return false;
}

size_t spur_settings_list_contexts(const struct settings *settings,
                                   struct spur_site_field fields[CONTEXT_COUNT])
{
    size_t count = 0;
    for (uint32_t left = settings->contexts; left; left &= left - 1)
        fields[count++] = spur_context_fields[__builtin_ctz(left)];
    return count;
}

/* Identity */

bool spur_identity_renew_uuid(struct trace_identity *identity)
{
    uint8_t *uuid = identity->uuid;
    if (getrandom(uuid, UUID_BYTES, 0) != UUID_BYTES)
        return false;
    /* RFC 4122's marks of a random UUID. */
    uuid[6] = (uuid[6] & 0x0f) | 0x40;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
    char *text = identity->uuid_text;
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        text += snprintf(text, sizeof "ff", "%02x", uuid[i]);
    }
    return true;
}

void spur_identity_set_command(struct trace_identity *identity, const char *path, int32_t id)
{
    const char *slash = strrchr(path, '/');
    snprintf(identity->command, sizeof identity->command, "%.*s", SYSTEM_NAME_BYTES - 1,
             slash ? slash + 1 : path);
    identity->command_id = id;
}

bool spur_identity_make(struct trace_identity *identity, struct clock_origin origin)
{
    struct utsname system;
    if (!spur_identity_renew_uuid(identity) || uname(&system) != 0)
        return false;
    memcpy(identity->hostname, system.nodename, SYSTEM_NAME_BYTES);
    memcpy(identity->kernel_release, system.release, SYSTEM_NAME_BYTES);
    memcpy(identity->machine, system.machine, SYSTEM_NAME_BYTES);
    identity->start_ns = spur_clock_now_ns();

    if (!spur_read_text("/proc/sys/kernel/random/boot_id", identity->boot_id, UUID_TEXT_BYTES) ||
        !is_uuid(identity->boot_id))
        memcpy(identity->boot_id, identity->uuid_text, UUID_TEXT_BYTES);
    /* Other tracers name CLOCK_MONOTONIC so, which is no longer our clock. No boot has version 8.
     */
    if (spur_clock_has_slept())
        identity->boot_id[UUID_VERSION_DIGIT] = '8';

    int64_t offset_ns = origin.date_ns;
    identity->epoch_offset_s = offset_ns / SECOND_NS - (offset_ns % SECOND_NS < 0);
    identity->epoch_offset_ns = offset_ns - identity->epoch_offset_s * SECOND_NS;
    return true;
}
