/* What both dialects need of a recording, and CTF 1.8 for one. */
#include "tracer/linux/metadata.h"

#include <string.h>

#include "tracer/metadata/tsdl.h"

size_t spur_metadata_list_environment(const struct trace_identity *identity,
                                      struct metadata_entry entries[METADATA_MOST_ENTRIES])
{
    const struct metadata_entry all[] = {
        {"tracer_name", "spur", 0},
        {"tracer_version", SPUR_VERSION, 0},
        {"hostname", identity->hostname, 0},
        {"sysname", "Linux", 0},
        {"kernel_release", identity->kernel_release, 0},
        {"machine", identity->machine, 0},
        {"architecture_bit_width", NULL, sizeof(void *) * 8},
        {"command", identity->command, 0},
        {"command_pid", NULL, identity->command_id},
    };
    _Static_assert(sizeof all <= METADATA_MOST_ENTRIES * sizeof *all, "");
    memcpy(entries, all, sizeof all);
    return sizeof all / sizeof *all;
}

size_t spur_metadata_list_contexts(const struct settings *settings,
                                   const struct class_description *class,
                                   struct spur_site_field fields[CONTEXT_COUNT + 2])
{
    if (class->role == CLASS_ROLE_KERNEL) {
        fields[0] = spur_metadata_mode_field(settings->is_aligned);
        return class->has_mode;
    }
    size_t count = spur_settings_list_contexts(settings, fields);
    if (class->has_span_id)
        fields[count++] = (struct spur_site_field){.name = "span_id", .scalar = SPUR_SCALAR_U32};
    if (class_has_substream(class))
        fields[count++] = METADATA_SUBSTREAM_FIELD;
    return count;
}

static void print_trace(FILE *out, const struct settings *settings, bool is_compressed)
{
    const struct trace_identity *identity = &settings->identity;
    struct metadata_entry entries[METADATA_MOST_ENTRIES];
    struct tsdl_trace trace = {.uuid = identity->uuid_text,
                               .is_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
                               .is_aligned = settings->is_aligned,
                               .is_recorded = true,
                               .is_compressed = is_compressed,
                               .environment = entries,
                               .environment_count =
                                   spur_metadata_list_environment(identity, entries),
                               .clock_hz = 1000000000,
                               .clock_uuid = identity->boot_id,
                               .epoch_offset_s = identity->epoch_offset_s,
                               .epoch_offset_ticks = identity->epoch_offset_ns};
    spur_tsdl_print_trace(out, &trace);
}

static void print_class(FILE *out, const struct settings *settings, uint32_t id,
                        const struct class_description *class)
{
    struct spur_site_field contexts[CONTEXT_COUNT + 2];
    size_t context_count = spur_metadata_list_contexts(settings, class, contexts);
    spur_tsdl_print_class(out, id, class, contexts, context_count);
}

const struct metadata_dialect spur_metadata_ctf1 = {MANIFEST_IN_TSDL, print_trace, print_class};
