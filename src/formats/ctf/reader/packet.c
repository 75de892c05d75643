#include "formats/ctf/reader/packet.h"

#include <inttypes.h>

#include "base/bits.h"
#include "model/limits.h"
#include "tracer/metadata/crc32c.h"

static bool has_role(const struct roles *roles, enum ctf_role role)
{
    return roles->seen & CTF_ROLE_BIT(role);
}

static uint8_t role_bits(const struct roles *roles, enum ctf_role role)
{
    return has_role(roles, role) ? roles->size_bits[role] : 0;
}

static enum head_status status_of(const struct machine *machine, enum fault fault,
                                  struct spur_error *cause)
{
    if (fault == FAULT_OVERRUN)
        return HEAD_SHORT;
    char text[160];
    int code = machine_explain(machine, fault, text, sizeof text);
    error_set(cause, code, "cannot read a packet's header or context: %s", text);
    return HEAD_BAD;
}

static bool is_of_a_snapshot(const struct packet_signature *expected, const uint8_t *uuid)
{
    for (size_t i = 0; i < expected->snapshot_count; i++)
        if (memcmp(uuid, expected->snapshot_uuids[i], CTF_UUID_BYTES) == 0)
            return true;
    return false;
}

static bool check_signature(const struct packet_signature *expected, const struct roles *roles,
                            struct spur_error *cause)
{
    if (has_role(roles, CTF_ROLE_MAGIC) && roles->values[CTF_ROLE_MAGIC] != expected->magic) {
        uint32_t magic = (uint32_t)roles->values[CTF_ROLE_MAGIC];
        return fail(cause, SPUR_EINVALID, "a packet's magic number is 0x%08X, not 0x%08X%s", magic,
                    expected->magic,
                    magic == __builtin_bswap32(expected->magic) ? " (the other byte order)" : "");
    }
    if (has_role(roles, CTF_ROLE_UUID) && expected->has_uuid &&
        memcmp(roles->uuid, expected->uuid, CTF_UUID_BYTES) != 0 &&
        !is_of_a_snapshot(expected, roles->uuid))
        return fail(cause, SPUR_EINVALID,
                    "a packet's UUID is not the metadata's (is it from another trace?)");
    return true;
}

static uint64_t size_in_bits(const struct roles *roles, enum ctf_role role,
                             enum ctf_dialect dialect)
{
    uint64_t size = roles->values[role];
    return dialect == CTF_DIALECT_1_6 ? MIN(size, UINT64_MAX / 8) * 8 : size;
}

static enum head_status take_sizes(const struct roles *roles, enum ctf_dialect dialect,
                                   struct packet_head *head, struct spur_error *cause)
{
    bool has_total = has_role(roles, CTF_ROLE_TOTAL_BITS);
    bool has_content = has_role(roles, CTF_ROLE_CONTENT_BITS);
    head->content_bits = head->total_bytes = UNTIL_FILE_END;
    head->is_unsized = true;
    if (!has_total && !has_content)
        return HEAD_OK;
    uint64_t total =
        size_in_bits(roles, has_total ? CTF_ROLE_TOTAL_BITS : CTF_ROLE_CONTENT_BITS, dialect);
    uint64_t content =
        size_in_bits(roles, has_content ? CTF_ROLE_CONTENT_BITS : CTF_ROLE_TOTAL_BITS, dialect);
    bool fills_file = !has_total && dialect == CTF_DIALECT_2_PROPOSAL;
    if (total % 8 && !fills_file) {
        error_set(cause, SPUR_EINVALID, "a packet's size, %" PRIu64 " bits, is not whole bytes",
                  total);
        return HEAD_BAD;
    }
    if (content > total) {
        error_set(cause, SPUR_EINVALID,
                  "a packet's content, %" PRIu64 " bits, is larger than the packet, %" PRIu64,
                  content, total);
        return HEAD_BAD;
    }
    if (content < head->head_bits) {
        error_set(cause, SPUR_EINVALID,
                  "a packet's content, %" PRIu64
                  " bits, is smaller than its header and context, %" PRIu64,
                  content, head->head_bits);
        return has_total != has_content && content > 0 ? HEAD_UNSIZED : HEAD_BAD;
    }
    head->is_unsized = false;
    head->content_bits = MIN(content, UNTIL_FILE_END - 1);
    head->total_bytes = fills_file ? UNTIL_FILE_END : MIN(total / 8, UNTIL_FILE_END - 1);
    return HEAD_OK;
}

/* A scheme that does not fit a byte must not pass for a known one. */
static uint8_t scheme_of(const struct roles *roles, enum ctf_role role)
{
    return (uint8_t)MIN(roles->values[role], UINT8_MAX);
}

/* A narrow reading is no time by itself, so it must not be sorted or sought by. */
static struct clock_update take_update(const struct roles *roles, enum ctf_role role,
                                       uint64_t *mark_ticks, bool *has_mark)
{
    if (!*has_mark)
        return (struct clock_update){0};
    struct clock_update update = {*mark_ticks, bit_mask(roles->size_bits[role])};
    *has_mark = update.mask == UINT64_MAX;
    *mark_ticks = *has_mark ? *mark_ticks : 0;
    return update;
}

static void apply_dialect(const struct roles *roles, enum ctf_dialect dialect,
                          struct packet_head *head)
{
    struct packet_marks *marks = &head->marks;
    if (dialect == CTF_DIALECT_2_PROPOSAL) {
        head->at_start = take_update(roles, CTF_ROLE_CLOCK, &marks->begin_ticks, &marks->has_begin);
        head->at_end = take_update(roles, CTF_ROLE_END_TICKS, &marks->end_ticks, &marks->has_end);
    }
    marks->never_restarts = dialect == CTF_DIALECT_1_6;
    uint64_t counted_bits = roles->values[CTF_ROLE_SEQUENCE_BITS];
    if (counted_bits && counted_bits < marks->sequence_bits) {
        marks->sequence_bits = (uint8_t)counted_bits;
        marks->sequence_number &= bit_mask(marks->sequence_bits);
    }
}

static struct machine start_machine(const struct head_request *request, struct roles *roles)
{
    return (struct machine){
        .origin = (uintptr_t)request->bytes,
        .end = (uint64_t)request->size * 8,
        .slots = request->slots,
        .roles = roles,
        .arena = request->arena,
        .values_left = LIMIT_EVENT_VALUES,
    };
}

const char *packet_adopt_signature(struct program *program, const uint8_t *bytes, size_t size,
                                   struct slot *slots)
{
    struct roles roles = {0};
    struct machine machine =
        start_machine(&(struct head_request){program, bytes, size, slots, NULL}, &roles);
    if (machine_run(&machine, program->packet_header.ops, NULL))
        return NULL;
    struct packet_signature *signature = &program->signature;
    if (has_role(&roles, CTF_ROLE_MAGIC) && roles.values[CTF_ROLE_MAGIC] != CTF_MAGIC) {
        signature->magic = __builtin_bswap32(CTF_MAGIC);
        return roles.values[CTF_ROLE_MAGIC] == signature->magic
                   ? "the byte order of their magic number"
                   : NULL;
    }
    if (check_signature(signature, &roles, NULL))
        return NULL;
    memcpy(signature->uuid, roles.uuid, CTF_UUID_BYTES);
    return "their UUID";
}

static uint32_t load_process_instance(const struct head_request *request, size_t head_bytes)
{
    size_t at = request->program->schema->process_at;
    uint32_t magic, instance;
    if (!at || head_bytes < at + sizeof instance)
        return 0;
    memcpy(&magic, request->bytes, sizeof magic);
    memcpy(&instance, request->bytes + at, sizeof instance);
    return magic == CTF_MAGIC ? instance : __builtin_bswap32(instance);
}

enum head_status packet_read_head(const struct head_request *request, struct packet_head *head,
                                  struct spur_error *cause)
{
    struct roles roles = {0};
    struct machine machine = start_machine(request, &roles);
    enum fault fault = machine_run(&machine, request->program->packet_header.ops, NULL);
    if (!check_signature(&request->program->signature, &roles, cause))
        return HEAD_BAD;
    if (fault)
        return status_of(&machine, fault, cause);
    const struct stream_program *stream = program_find_stream(request->program, &roles);
    if (!stream) {
        error_set(cause, SPUR_EINVALID,
                  "a packet is of stream class %" PRIu64 ", which the metadata does not declare",
                  roles.values[CTF_ROLE_STREAM_CLASS_ID]);
        return HEAD_BAD;
    }

    const struct plan *plan = request->arena ? &stream->context_values : &stream->context_skip;
    struct spur_value *context = NULL;
    if (request->arena &&
        !(context = arena_take(request->arena, plan->frame_size * sizeof *context)))
        return status_of(&machine, FAULT_MEMORY, cause);
    fault = machine_run(&machine, plan->ops, context);
    if (fault)
        return status_of(&machine, fault, cause);

    size_t crcs_at = request->program->schema->crcs_at, head_bytes = (machine.position + 7) / 8;
    if (crcs_at && head_bytes < crcs_at + CRCS_BYTES) {
        error_set(cause, SPUR_EINVALID, "a packet's header and context have no room for checksums");
        return HEAD_BAD;
    }
    bool fails_crc = crcs_at && crc_load(request->bytes, crcs_at, CRC_OF_HEAD) !=
                                    crc32c_of_head(request->bytes, head_bytes, crcs_at);
    if (fails_crc && !request->program->keeps_damaged) {
        error_set(cause, SPUR_EINVALID,
                  "a packet's header and context do not match their checksum");
        return HEAD_BAD;
    }
    bool has_clock = stream->class->clock;
    *head = (struct packet_head){
        .stream = stream,
        .has_stream_id = has_role(&roles, CTF_ROLE_STREAM_ID),
        .last_big_endian = machine.last_big_endian,
        .fails_crc = fails_crc,
        .process_instance = load_process_instance(request, head_bytes),
        .stream_id =
            roles.values[has_role(&roles, CTF_ROLE_STREAM_ID) ? CTF_ROLE_STREAM_ID : CTF_ROLE_CPU],
        .head_bits = machine.position,
        .marks = {roles.values[CTF_ROLE_CLOCK], roles.values[CTF_ROLE_END_TICKS],
                  roles.values[CTF_ROLE_DISCARDED_EVENTS], roles.values[CTF_ROLE_SEQUENCE_NUMBER],
                  role_bits(&roles, CTF_ROLE_DISCARDED_EVENTS),
                  role_bits(&roles, CTF_ROLE_SEQUENCE_NUMBER),
                  has_clock && has_role(&roles, CTF_ROLE_CLOCK),
                  has_clock && has_role(&roles, CTF_ROLE_END_TICKS), false, false, false, false},
        .seal = {scheme_of(&roles, CTF_ROLE_COMPRESSION), scheme_of(&roles, CTF_ROLE_CIPHER),
                 scheme_of(&roles, CTF_ROLE_CHECKSUM_SCHEME)},
        .checksum = roles.values[CTF_ROLE_CHECKSUM],
        .context = context,
    };
    enum ctf_dialect dialect = request->program->schema->dialect;
    apply_dialect(&roles, dialect, head);
    return take_sizes(&roles, dialect, head, cause);
}

/* How far a counter went forward. A narrow one wraps; a 64-bit one that fell was restarted. */
static uint64_t counter_advance(uint64_t before, uint64_t after, unsigned size_bits)
{
    if (size_bits == 64)
        return after > before ? after - before : 0;
    return (after - before) & bit_mask(size_bits);
}

static struct packet_losses counted_losses(const struct packet_marks *previous,
                                           const struct packet_marks *next)
{
    struct packet_losses losses = {0};
    if (!previous) {
        bool starts_stream = !next->sequence_bits || next->sequence_number == 0;
        losses.events = starts_stream ? next->discarded_events : 0;
        losses.maybe_events = !starts_stream && next->discarded_events;
        return losses;
    }
    losses.maybe_events = previous->precedes_loss;
    if (previous->discarded_bits && next->discarded_bits)
        losses.events = counter_advance(previous->discarded_events, next->discarded_events,
                                        next->discarded_bits);
    if (previous->sequence_bits && next->sequence_bits) {
        uint64_t advance =
            counter_advance(previous->sequence_number, next->sequence_number, next->sequence_bits);
        /* Past a quarter of its range, a counter that fell was more likely restarted. */
        losses.maybe_packets = !next->never_restarts &&
                               next->sequence_number < previous->sequence_number &&
                               advance > MAX(bit_mask(next->sequence_bits) / 4, 1);
        losses.packets = advance && !losses.maybe_packets ? advance - 1 : 0;
    }
    return losses;
}

/* At one a nanosecond, so many would take three days between two packets. */
#define MOST_POSSIBLE_LOSSES (UINT64_C(1) << 48)

struct packet_losses packet_losses_between(const struct packet_marks *previous,
                                           const struct packet_marks *next)
{
    struct packet_losses losses = counted_losses(previous, next);
    if (losses.events > MOST_POSSIBLE_LOSSES) {
        losses.events = 0;
        losses.maybe_events = true;
    }
    if (losses.packets > MOST_POSSIBLE_LOSSES) {
        losses.packets = 0;
        losses.maybe_packets = true;
    }
    return losses;
}

void packet_mend_counters(const struct packet_marks *previous, struct packet_marks *damaged,
                          bool ends_file)
{
    struct packet_losses losses = counted_losses(previous, damaged);
    if ((previous && !ends_file) || losses.events > MOST_POSSIBLE_LOSSES)
        damaged->discarded_events = previous ? previous->discarded_events : 0;
    if (previous && damaged->sequence_bits && (!ends_file || losses.packets > MOST_POSSIBLE_LOSSES))
        damaged->sequence_number =
            (previous->sequence_number + 1) & bit_mask(damaged->sequence_bits);
}
