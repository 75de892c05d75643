/* The entry points for events. Each tries the site's shortcut first. */
#include <string.h>

#include "tracer/core/log.h"
#include "tracer/linux/dispatch.h"
#include "tracer/linux/plan.h"
#include "tracer/linux/registration.h"
#include "tracer/linux/span_ids.h"
#include "tracer/linux/writer.h"

int spur_tracer_wants(struct spur_site *site)
{
    /* Pairs with what opened the gate, which the caller has seen. */
    atomic_thread_fence(memory_order_acquire);
    if (!shortcut_refresh(site).is_on)
        return false;
    __atomic_store_n(&site->was_on, true, __ATOMIC_RELAXED);
    return true;
}

SPUR_HOT_INLINE struct lane *lane_of(union shortcut shortcut)
{
    return atomic_load_explicit(&spur_process.lanes[shortcut.lane], memory_order_acquire);
}

SPUR_HOT_INLINE struct small_event small_event(union shortcut shortcut, const uint64_t *words,
                                               size_t size_bytes)
{
    return (struct small_event){shortcut.stamp, shortcut.id, words, size_bytes};
}

SPUR_OUT_OF_LINE void emit_from_seat(struct spur_site *site, const uint64_t *words,
                                     size_t size_bytes, union shortcut shortcut)
{
    if (SPUR_RARELY(
            !writer_step_from_seat(lane_of(shortcut), small_event(shortcut, words, size_bytes))))
        spur_dispatch_words(site, words, size_bytes);
}

void spur_tracer_emit(struct spur_site *site, const uint64_t *words, size_t size_bytes)
{
    union shortcut shortcut = shortcut_of(site);
    if (SPUR_RARELY(shortcut.lane == NO_LANE)) {
        spur_dispatch_words(site, words, size_bytes);
        return;
    }
    uint32_t cpu = processor_cpu(spur_process.rseq_offset);
    struct ring *ring = writer_cpu_ring(lane_of(shortcut), cpu);
    if (SPUR_RARELY(!ring))
        emit_from_seat(site, words, size_bytes, shortcut);
    else if (SPUR_RARELY(!writer_step_on_cpu(ring, cpu, small_event(shortcut, words, size_bytes))))
        spur_dispatch_words(site, words, size_bytes);
}

SPUR_HOT_INLINE void emit_payload(struct spur_site *site, struct payload payload)
{
    union shortcut shortcut = shortcut_of(site);
    struct small_event event = small_event(shortcut, payload.words, payload_bytes(&payload));
    if (shortcut.lane != NO_LANE && event.size_bytes <= SMALL_EVENT_BYTES) {
        /* Copying a small event twice costs less than a general move. */
        uint64_t flat[SMALL_EVENT_BYTES / 8 + PAYLOAD_SLACK_WORDS];
        if (payload.insert_count) {
            payload_flatten(&payload, (char *)flat);
            event.words = flat;
        }
        if (writer_step(lane_of(shortcut), event))
            return;
    }
    /* A copy, so that the payload itself can stay in registers. */
    spur_dispatch(site, (struct payload[]){payload}, ALL_SESSIONS, 0);
}

void spur_tracer_emit_inserts(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                              const struct spur_insert *inserts, size_t insert_count)
{
    emit_payload(site,
                 (struct payload){words, size_bytes, inserts, insert_count, site->text_arguments});
}

/* Spans */

/* Shifts whole words, since a load that takes parts of two stores would stall. */
SPUR_HOT_INLINE void prefix_words(uint32_t span_id, const uint64_t *words, size_t size_bytes,
                                  uint64_t *out)
{
    const bool is_little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    uint64_t carry = is_little ? span_id : (uint64_t)span_id << 32;
    const char *end = (const char *)words + size_bytes;
    do {
        *out++ = carry | (is_little ? *words << 32 : *words >> 32);
        carry = is_little ? *words >> 32 : *words << 32;
    } while ((const char *)++words < end);
    *out = carry;
}

SPUR_HOT_INLINE bool step_with_span_id(union shortcut shortcut, uint32_t span_id,
                                       const struct payload *payload)
{
    uint64_t flat[SMALL_EVENT_BYTES / 8 + 1 + PAYLOAD_SLACK_WORDS];
    struct small_event event = small_event(shortcut, flat, SPAN_ID_BYTES + payload_bytes(payload));
    if (SPUR_RARELY(event.size_bytes > SMALL_EVENT_BYTES))
        return false;
    if (payload->insert_count) {
        memcpy(flat, &span_id, SPAN_ID_BYTES);
        payload_flatten(payload, (char *)flat + SPAN_ID_BYTES);
    } else {
        prefix_words(span_id, payload->words, payload->words_bytes, flat);
    }
    return writer_step(lane_of(shortcut), event);
}

SPUR_OUT_OF_LINE uint32_t dispatch_begin(struct spur_site *site, const struct payload *payload,
                                         uint32_t id)
{
    /* The ticket must have room for any session that is about to be joined. */
    if (spur_process.mailbox->generation != spur_process.seen_generation)
        spur_member_catch_up();
    uint32_t ticket = ticket_make(id, spur_process.active);
    uint32_t sessions = spur_dispatch(site, payload, ticket_room(ticket), ticket_span_id(ticket));
    return sessions ? ticket | sessions : 0;
}

SPUR_HOT_INLINE uint32_t begin_span(struct spur_site *site, struct payload payload)
{
    uint32_t id = span_id_take();
    union shortcut shortcut = shortcut_of(site);
    /* Only the first slots are tried here, so that the ticket's form is a constant. */
    uint32_t slot = lane_slot(shortcut.lane);
    if (shortcut.lane != NO_LANE && slot < TICKET_FEW_SESSIONS) {
        uint32_t ticket = ticket_make(id, 0);
        if (step_with_span_id(shortcut, ticket_span_id(ticket), &payload))
            return ticket | 1u << slot;
    }
    return dispatch_begin(site, (struct payload[]){payload}, id);
}

SPUR_OUT_OF_LINE uint32_t begin_with_inserts(struct spur_site *site, const uint64_t *words,
                                             size_t size_bytes, const struct spur_insert *inserts,
                                             size_t insert_count)
{
    return begin_span(
        site, (struct payload){words, size_bytes, inserts, insert_count, site->text_arguments});
}

uint32_t spur_tracer_begin_span(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                                const struct spur_insert *inserts, size_t insert_count)
{
    return insert_count
               ? begin_with_inserts(site, words, size_bytes, inserts, insert_count)
               : begin_span(site, (struct payload){.words = words, .words_bytes = size_bytes});
}

void spur_tracer_end_span(struct spur_site *site, uint64_t substream_id, uint32_t sessions)
{
    uint32_t span_id = ticket_span_id(sessions);
    sessions &= ticket_room(sessions);
    union shortcut shortcut = shortcut_of(site);
    if (shortcut.lane != NO_LANE && sessions >> lane_slot(shortcut.lane) & 1 &&
        step_with_span_id(
            shortcut, span_id,
            &(struct payload){.words = &substream_id, .words_bytes = SUBSTREAM_BYTES}))
        return;
    uint64_t words[SPUR_FEWEST_WORDS] = {substream_id};
    spur_dispatch(site, &(struct payload){.words = words, .words_bytes = SUBSTREAM_BYTES}, sessions,
                  span_id);
}

/* Logs */

/* A string with a precision need not end with a NUL. */
SPUR_OUT_OF_LINE size_t measure_bounded(const struct spur_site_class *declaration,
                                        const char *values, size_t argument, const char *text)
{
    struct log_texts texts;
    spur_log_find_texts(declaration, &texts);
    struct log_precision precision = texts.precisions[argument];
    for (int32_t i = 0; i < precision.argument; i++)
        values += scalar_bytes(declaration->fields[i].scalar);
    if (precision.argument != LOG_NO_PRECISION)
        memcpy(&precision.bytes, values, sizeof precision.bytes);
    return precision.bytes < 0 ? strlen(text) : strnlen(text, precision.bytes);
}

void spur_tracer_log(struct spur_site *site, const uint64_t *words, size_t size_bytes)
{
    site_index(site);
    const struct spur_site_class *declaration = site->declaration;
    uint64_t kept[SPUR_MOST_FIELDS + 1] = {0};
    struct spur_insert inserts[SPUR_MOST_FIELDS];
    struct payload payload = {kept, 0, inserts, 0, UINT32_MAX};
    const char *value = (const char *)words;
    for (size_t i = 0; value < (const char *)words + size_bytes; i++) {
        size_t value_bytes = scalar_bytes(declaration->fields[i].scalar);
        if (site->text_arguments >> i & 1) {
            const char *text;
            memcpy(&text, value, sizeof text);
            text = text ? text : "(null)";
            size_t text_bytes = site->has_precision
                                    ? measure_bounded(declaration, (const char *)words, i, text)
                                    : strlen(text);
            inserts[payload.insert_count++] =
                (struct spur_insert){text, text_bytes, payload.words_bytes++};
        } else {
            memcpy((char *)kept + payload.words_bytes, value, value_bytes == 8 ? 8 : 4);
            payload.words_bytes += value_bytes;
        }
        value += value_bytes;
    }
    emit_payload(site, payload);
}

void spur_tracer_snapshot(void)
{
    member_refresh();
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        const struct session *session = &spur_process.attachments[__builtin_ctz(left)]->session;
        if (spur_settings_have_flight(&session->settings))
            spur_session_want_snapshot(session);
    }
}
