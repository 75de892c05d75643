#include "formats/ctf/writer/packets.h"

enum {
    /* Closing a packet early would narrow the time of the loss that it reports. */
    LOSS_PACKET_BYTES = 16 << 20,
};

static void open_packet(struct packet_writer *packets, uint64_t ticks)
{
    packets->is_open = true;
    ticks = MAX(ticks, packets->earliest_ticks);
    packets->head.numbers[CTF_ROLE_CLOCK] = packets->clock_ticks = packets->highest_ticks = ticks;
}

static bool list_packet(struct packet_writer *packets, struct spur_error *error)
{
    const uint64_t *numbers = packets->head.numbers;
    uint64_t words[WORD_COUNT] = {
        [WORD_TOTAL_BITS] = numbers[CTF_ROLE_TOTAL_BITS],
        [WORD_CONTENT_BITS] = numbers[CTF_ROLE_CONTENT_BITS],
        [WORD_BEGIN_TICKS] = numbers[CTF_ROLE_CLOCK],
        [WORD_END_TICKS] = numbers[CTF_ROLE_END_TICKS],
        [WORD_DISCARDED_EVENTS] = numbers[CTF_ROLE_DISCARDED_EVENTS],
        [WORD_STREAM_CLASS_ID] = numbers[CTF_ROLE_STREAM_CLASS_ID],
        [WORD_STREAM_ID] = numbers[CTF_ROLE_STREAM_ID],
        [WORD_SEQUENCE_NUMBER] = numbers[CTF_ROLE_SEQUENCE_NUMBER],
    };
    return stream_file_list(&packets->file, words, error);
}

static bool write_packet(struct packet_writer *packets, struct buffer *content, unsigned spare_bits,
                         struct spur_error *error)
{
    struct full_packet packet = {&packets->file, packets->file.size_bytes, .form = packets->form};
    size_t head_bytes = head_size_bytes(packets->form);
    uint64_t *numbers = packets->head.numbers;
    numbers[CTF_ROLE_TOTAL_BITS] =
        8 * (uint64_t)(head_bytes + packets->context.size + content->size);
    numbers[CTF_ROLE_CONTENT_BITS] = numbers[CTF_ROLE_TOTAL_BITS] - spare_bits;
    head_store(packets->form, &packets->head, packet.head);
    return backlog_add(&packets->supplies->backlog, &packet, &packets->context, content, error) &&
           list_packet(packets, error);
}

/* Any count in a stream's first packet is already taken for a loss of unknown size. */
static bool list_stand_ins(struct packet_writer *packets)
{
    struct stand_in stand_in = {packets->head.numbers[CTF_ROLE_SEQUENCE_NUMBER], 0};
    for (; stand_in.kind < STAND_IN_KINDS; stand_in.kind++)
        for (uint64_t *count = &packets->stand_in_counts[stand_in.kind]; *count; --*count)
            if (packets->file.size_bytes && !VECTOR_PUSH(&packets->file.stand_ins, stand_in))
                return false;
    return true;
}

static bool close_packet(struct packet_writer *packets, uint64_t end_ticks,
                         struct spur_error *error)
{
    struct packet_supplies *supplies = packets->supplies;
    struct seal seal = packets->form.seal;
    struct buffer *content = &packets->events;
    struct spur_error cause;
    if (seal_is_used(seal)) {
        supplies->sealed.size = 0;
        if (!seal_content(seal, &supplies->key, content->data ? content->data : "", content->size,
                          &supplies->sealed, &packets->head.digest, &cause))
            return fail(error, cause.code, "%s: %s", packets->file.folder->request->name,
                        cause.message);
        content = &supplies->sealed;
    }
    packets->earliest_ticks = packets->head.numbers[CTF_ROLE_END_TICKS] =
        MAX(end_ticks, packets->highest_ticks);
    bool counts_bits = !seal_changes_bytes(seal) && packets->form.dialect != CTF_DIALECT_1_6;
    unsigned spare_bits = packets->events.size ? packets->spare_bits : packets->context_spare_bits;
    if (!list_stand_ins(packets))
        return fail_memory(error);
    if (!write_packet(packets, content, counts_bits ? spare_bits : 0, error))
        return false;
    packets->head.numbers[CTF_ROLE_SEQUENCE_NUMBER]++;
    packets->events.size = 0;
    packets->is_open = packets->follows_loss = false;
    return true;
}

static bool close_if_open(struct packet_writer *packets, uint64_t latest_ticks,
                          struct spur_error *error)
{
    return !packets->is_open ||
           close_packet(packets,
                        packets->follows_loss ? MIN(packets->loss_end_ticks, latest_ticks) : 0,
                        error);
}

static COLD void warn_of_shortened_loss(const struct packet_writer *packets)
{
    const struct write_request *request = packets->file.folder->request;
    notices_warn_once(
        request->notices,
        "%s: some losses end earlier than they did, since they must end with a packet",
        request->name);
}

/* Ends the packet with its latest event, so that the next one starts before any that follows. */
static bool close_early(struct packet_writer *packets, struct spur_error *error)
{
    if (packets->follows_loss && packets->highest_ticks < packets->loss_end_ticks &&
        packets->form.dialect != CTF_DIALECT_1_6)
        warn_of_shortened_loss(packets);
    return close_packet(packets, 0, error);
}

bool packets_set_context(struct packet_writer *packets, const struct encoder *encoder,
                         uint32_t process_instance, struct spur_error *error)
{
    const struct buffer *context = &encoder->out;
    if (LIKELY(process_instance == packets->head.process_instance &&
               context->size == packets->context.size &&
               (context->size == 0 ||
                memcmp(context->data, packets->context.data, context->size) == 0)))
        return true;
    if (packets->events.size && !close_early(packets, error))
        return false;
    packets->head.process_instance = process_instance;
    packets->context_spare_bits = encoder_spare_bits(encoder);
    packets->context.size = 0;
    buffer_append(&packets->context, context->data, context->size);
    return !packets->context.failed || fail_memory(error);
}

bool packets_prepare(struct packet_writer *packets, uint64_t ticks, struct spur_error *error)
{
    bool is_past_loss = packets->follows_loss && ticks > packets->loss_end_ticks;
    bool is_full =
        packets->events.size >= (packets->follows_loss ? LOSS_PACKET_BYTES : PACKET_BYTES);
    if (is_past_loss ? !close_if_open(packets, ticks, error)
                     : is_full && !close_early(packets, error))
        return false;
    bool starts_too_late =
        packets->is_open && packets->events.size == 0 && ticks < packets->clock_ticks;
    if (starts_too_late && ticks >= packets->earliest_ticks)
        warn_of_shortened_loss(packets);
    if (!packets->is_open || starts_too_late)
        open_packet(packets, ticks);
    return true;
}

/* Leaves an empty packet open, after one that ends at the given time. */
static bool cut_at(struct packet_writer *packets, uint64_t ticks, struct spur_error *error)
{
    if (packets->is_open && packets->events.size == 0 && packets->earliest_ticks >= ticks)
        return true;
    if (packets->is_open &&
        !(packets->follows_loss ? close_if_open : close_packet)(packets, ticks, error))
        return false;
    if (packets->file.size_bytes == 0 || packets->earliest_ticks < ticks) {
        open_packet(packets, ticks);
        if (!close_packet(packets, ticks, error))
            return false;
    }
    open_packet(packets, ticks);
    packets->loss_end_ticks = ticks;
    return true;
}

bool packets_add_loss(struct packet_writer *packets, const struct written_loss *loss,
                      struct spur_error *error)
{
    uint64_t *numbers = packets->head.numbers;
    uint64_t begin_ticks = loss->has_times ? loss->begin_ticks : packets->highest_ticks;
    uint64_t end_ticks = loss->has_times ? loss->end_ticks : begin_ticks;
    /*
     * This is how a stream says that it lost some events, perhaps before its first packet. In
     * CTF 1.6 that would give the loss no length.
     */
    bool is_first = !packets->is_open && packets->file.size_bytes == 0 &&
                    packets->form.dialect != CTF_DIALECT_1_6;
    if (is_first && !loss->count && !loss->of_packets && !loss->is_missing) {
        numbers[CTF_ROLE_SEQUENCE_NUMBER]++;
        open_packet(packets, begin_ticks);
    } else if (!cut_at(packets, begin_ticks, error)) {
        return false;
    } else if (!loss->count) {
        packets->stand_in_counts[loss->is_missing   ? STAND_IN_MISSING
                                 : loss->of_packets ? STAND_IN_PACKETS
                                                    : STAND_IN_EVENTS]++;
    }
    numbers[loss->of_packets ? CTF_ROLE_SEQUENCE_NUMBER : CTF_ROLE_DISCARDED_EVENTS] +=
        MAX(loss->count, 1);
    /* These losses reach to the start of the next packet, and the others to its end. */
    if (loss->of_packets || packets->form.dialect == CTF_DIALECT_1_6)
        open_packet(packets, end_ticks);
    packets->follows_loss = loss->has_times;
    packets->loss_end_ticks = MAX(packets->loss_end_ticks, end_ticks);
    return true;
}

bool packets_release(struct packet_writer *packets, struct spur_error *error)
{
    bool released = packets->events.size == 0 || close_early(packets, error);
    packets->supplies->held_bytes -= packets->held_bytes;
    packets->held_bytes = 0;
    buffer_free(&packets->events);
    return released;
}

bool packets_flush(struct packet_writer *packets, struct spur_error *error)
{
    return close_if_open(packets, UINT64_MAX, error) && stream_file_finish(&packets->file, error);
}

void packets_free(struct packet_writer *packets)
{
    buffer_free(&packets->context);
    buffer_free(&packets->events);
    stream_file_free(&packets->file);
}
