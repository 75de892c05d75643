/*
 * The entry points for events. Each tries the ways of plan.h in turn, in a function for each, so
 * that the first needs no stack.
 */
#include "tracer/linux/emit.h"

#include <string.h>

#include "tracer/core/log.h"
#include "tracer/linux/dispatch.h"
#include "tracer/linux/hooks.h"
#include "tracer/linux/plan.h"
#include "tracer/linux/registration.h"
#include "tracer/linux/span_ids.h"
#include "tracer/linux/writer.h"

int spur_tracer_wants(struct spur_site *site)
{
    /* Pairs with what opened the gate, which the caller has seen. */
    atomic_thread_fence(memory_order_acquire);
    if (shortcut_of(site).word == spur_watch_read() || !shortcut_refresh(site))
        return false;
    __atomic_store_n(&site->was_on, true, __ATOMIC_RELAXED);
    return true;
}

/* The ways. Each loads its lane before the stamp: see member.h. */

SPUR_HOT_INLINE uint32_t current_stamp(void)
{
    return atomic_load_explicit(&spur_process.stamp, memory_order_relaxed);
}

SPUR_HOT_INLINE bool is_way(struct shortcut shortcut, enum way way)
{
    return !spur_word_differs((const uint32_t *)&spur_process.stamp, (uint32_t)shortcut.word ^ way);
}

SPUR_HOT_INLINE struct lane *lane_at(uint32_t index)
{
    return atomic_load_explicit(&spur_process.lanes[index], memory_order_acquire);
}

SPUR_HOT_INLINE bool take_first_lane(const struct spur_site *site, struct small_payload payload)
{
    struct shortcut shortcut = shortcut_of(site);
    struct lane *lane = lane_at(0);
    return !SPUR_RARELY(!is_way(shortcut, WAY_FIRST_LANE)) &&
           sequence_step(lane, shortcut.word >> SHORTCUT_ID_SHIFT, payload, &(struct receipt){0});
}

/* Returns the bit of the session that has it, which is one of those, or else 0. */
SPUR_HOT_INLINE uint32_t take_any_lane(const struct spur_site *site, struct small_payload payload,
                                       uint32_t sessions)
{
    struct shortcut shortcut = shortcut_of(site);
    struct lane *lane = lane_at(shortcut_lane(shortcut));
    uint32_t way = shortcut_way(shortcut, current_stamp());
    uint32_t session = 1u << lane_slot(shortcut_lane(shortcut));
    return way <= WAY_LANE && (sessions == ALL_SESSIONS || sessions & session) &&
                   writer_step(lane, shortcut_id(shortcut), payload, &(struct receipt){0})
               ? session
               : 0;
}

SPUR_HOT_INLINE bool take_first_seat(const struct spur_site *site, struct small_payload payload)
{
    struct shortcut shortcut = shortcut_of(site);
    struct lane *lane = lane_at(0);
    return !SPUR_RARELY(!is_way(shortcut, WAY_FIRST_SEAT)) &&
           writer_step_from_seat(lane, shortcut.word >> SHORTCUT_ID_SHIFT, payload,
                                 &(struct receipt){0});
}

/* Payloads */

SPUR_HOT_INLINE struct small_payload short_payload(uint64_t first, uint64_t second,
                                                   size_t size_bytes)
{
    /* Where the sequence wants it, so that no other register has to keep it for the next way. */
    SEQUENCE_PARK(second);
    return (struct small_payload){
        .form = SMALL_SHORT, .first = first, .second = second, .size_bytes = size_bytes};
}

SPUR_HOT_INLINE struct small_payload words_payload(const uint64_t *words, size_t size_bytes)
{
    return (struct small_payload){.form = SMALL_WORDS, .words = words, .size_bytes = size_bytes};
}

SPUR_HOT_INLINE struct small_payload cells_payload(const uint64_t *cells, uint64_t layout)
{
    return (struct small_payload){.form = SMALL_CELLS, .words = cells, .layout = layout};
}

SPUR_HOT_INLINE struct small_payload with_span_id(struct small_payload payload, uint32_t span_id)
{
    payload.has_span_id = true;
    payload.span_id = span_id;
    return payload;
}

/* Copying a small event twice costs less than a general move. Its size is too large if it is. */
SPUR_HOT_INLINE struct small_payload flatten(const struct payload *payload,
                                             uint64_t flat[SMALL_FLAT_WORDS])
{
    struct small_payload small = words_payload(payload->words, payload_bytes(payload));
    if (payload->insert_count && small.size_bytes <= SMALL_EVENT_BYTES) {
        payload_flatten(payload, (char *)flat);
        small.words = flat;
    }
    return small;
}

SPUR_HOT_INLINE bool has_lane(const struct spur_site *site)
{
    return shortcut_way(shortcut_of(site), current_stamp()) <= WAY_LANE;
}

struct unpacked {
    uint64_t words[SPUR_MOST_CELLS + 1];
    struct spur_insert inserts[SPUR_MOST_CELLS];
};

/* With `follows`, a string becomes an insert and its NUL. Without, its address stays. */
static struct payload unpack_cells(const uint64_t *cells, uint64_t layout, bool follows,
                                   struct unpacked *unpacked)
{
    struct payload payload = {unpacked->words, 0, unpacked->inserts, 0, {UINT64_MAX}};
    for (; layout; layout >>= SPUR_CELL_BITS, cells++) {
        char *place = (char *)unpacked->words + payload.words_bytes;
        size_t size_bytes = layout % (1 << SPUR_CELL_BITS);
        const char *text = cell_text(*cells);
        if (size_bytes != SPUR_CELL_STRING) {
            memcpy(place, cells, sizeof *cells);
            payload.words_bytes += size_bytes;
        } else if (follows) {
            text = text ? text : NULL_TEXT;
            *place = '\0';
            unpacked->inserts[payload.insert_count++] =
                (struct spur_insert){text, strlen(text), payload.words_bytes++};
        } else {
            memcpy(place, &text, sizeof text);
            payload.words_bytes += sizeof text;
        }
    }
    return payload;
}

/* Events */

void spur_emit_payload(struct spur_site *site, const struct payload *payload)
{
    uint64_t flat[SMALL_FLAT_WORDS];
    if (has_lane(site)) {
        struct small_payload small = flatten(payload, flat);
        if (small.size_bytes <= SMALL_EVENT_BYTES && take_any_lane(site, small, ALL_SESSIONS))
            return;
    }
    spur_dispatch(site, payload, ALL_SESSIONS, 0);
}

SPUR_OUT_OF_LINE void emit_short_anyhow(struct spur_site *site, uint64_t first, uint64_t second,
                                        size_t size_bytes)
{
    uint64_t words[] = {first, second};
    if (!has_lane(site) || !take_any_lane(site, words_payload(words, size_bytes), ALL_SESSIONS))
        spur_dispatch_words(site, words, size_bytes);
}

SPUR_OUT_OF_LINE void emit_short_from_seat(struct spur_site *site, uint64_t first, uint64_t second,
                                           size_t size_bytes)
{
    struct small_payload payload = short_payload(first, second, size_bytes);
    if (SPUR_RARELY(!take_first_seat(site, payload)))
        emit_short_anyhow(site, first, payload.second, size_bytes);
}

void spur_tracer_emit_short(struct spur_site *site, uint64_t first, uint64_t second,
                            size_t size_bytes)
{
    struct small_payload payload = short_payload(first, second, size_bytes);
    bool is_taken = take_first_lane(site, payload);
    SEQUENCE_KEEP_FIRST(site);
    if (SPUR_RARELY(!is_taken))
        emit_short_from_seat(site, first, payload.second, size_bytes);
}

SPUR_OUT_OF_LINE void emit_words_anyhow(struct spur_site *site, const uint64_t *words,
                                        size_t size_bytes)
{
    if (!take_any_lane(site, words_payload(words, size_bytes), ALL_SESSIONS))
        spur_dispatch_words(site, words, size_bytes);
}

void spur_tracer_emit(struct spur_site *site, const uint64_t *words, size_t size_bytes)
{
    if (SPUR_RARELY(!take_first_lane(site, words_payload(words, size_bytes))))
        emit_words_anyhow(site, words, size_bytes);
}

SPUR_OUT_OF_LINE void emit_cells_anyhow(struct spur_site *site, const uint64_t *cells,
                                        uint64_t layout)
{
    site_index(site);
    bool follows = !site->has_precision;
    if (follows && take_any_lane(site, cells_payload(cells, layout), ALL_SESSIONS))
        return;
    struct unpacked unpacked;
    struct payload payload = unpack_cells(cells, layout, follows, &unpacked);
    if (follows)
        spur_emit_payload(site, &payload);
    else
        spur_tracer_log(site, payload.words, payload.words_bytes);
}

void spur_tracer_emit_cells(struct spur_site *site, const uint64_t *cells, uint64_t layout)
{
    if (SPUR_RARELY(!take_first_lane(site, cells_payload(cells, layout))))
        emit_cells_anyhow(site, cells, layout);
}

void spur_tracer_emit_inserts(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                              const struct spur_insert *inserts, size_t insert_count)
{
    spur_emit_payload(
        site, &(struct payload){words, size_bytes, inserts, insert_count, {site->text_arguments}});
}

/* Spans. Only the first slots take a lane, so that the ticket's form is a constant. */

static uint32_t begin_payload(struct spur_site *site, const struct payload *payload, uint32_t id)
{
    uint64_t flat[SMALL_FLAT_WORDS];
    uint32_t ticket = ticket_make(id, 0), sessions = 0;
    if (has_lane(site)) {
        struct small_payload small = with_span_id(flatten(payload, flat), ticket_span_id(ticket));
        if (small.size_bytes <= SMALL_EVENT_BYTES - SPAN_ID_BYTES)
            sessions = take_any_lane(site, small, ticket_room(ticket));
    }
    if (sessions)
        return ticket | sessions;
    /* The ticket must have room for any session that is about to be joined. */
    if (spur_process.mailbox->generation != spur_process.seen_generation)
        spur_member_catch_up();
    ticket = ticket_make(id, spur_process.active);
    sessions = spur_dispatch(site, payload, ticket_room(ticket), ticket_span_id(ticket));
    return sessions ? ticket | sessions : 0;
}

uint32_t spur_begin_payload(struct spur_site *site, const struct payload *payload)
{
    return begin_payload(site, payload, span_id_take());
}

SPUR_OUT_OF_LINE uint32_t begin_short_anyhow(struct spur_site *site, uint64_t first,
                                             uint64_t second, size_t size_bytes, uint32_t id)
{
    uint32_t ticket = ticket_make(id, 0);
    if (take_first_seat(
            site, with_span_id(short_payload(first, second, size_bytes), ticket_span_id(ticket))))
        return ticket | 1;
    uint64_t words[] = {first, second};
    return begin_payload(site, &(struct payload){.words = words, .words_bytes = size_bytes}, id);
}

uint32_t spur_tracer_begin_short(struct spur_site *site, uint64_t first, uint64_t second,
                                 size_t size_bytes)
{
    struct small_payload payload = short_payload(first, second, size_bytes);
    uint32_t id = span_id_take() % TICKET_NARROW_IDS;
    SEQUENCE_PARK(id);
    if (SPUR_RARELY(!take_first_lane(site, with_span_id(payload, id))))
        return begin_short_anyhow(site, first, payload.second, size_bytes, id);
    return ticket_make(id, 0) | 1;
}

SPUR_OUT_OF_LINE uint32_t begin_cells_anyhow(struct spur_site *site, const uint64_t *cells,
                                             uint64_t layout, uint32_t id)
{
    struct unpacked unpacked;
    struct payload payload = unpack_cells(cells, layout, true, &unpacked);
    return begin_payload(site, &payload, id);
}

uint32_t spur_tracer_begin_cells(struct spur_site *site, const uint64_t *cells, uint64_t layout)
{
    uint32_t id = span_id_take() % TICKET_NARROW_IDS;
    if (SPUR_RARELY(!take_first_lane(site, with_span_id(cells_payload(cells, layout), id))))
        return begin_cells_anyhow(site, cells, layout, id);
    return ticket_make(id, 0) | 1;
}

uint32_t spur_tracer_begin_span(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                                const struct spur_insert *inserts, size_t insert_count)
{
    uint32_t id = span_id_take() % TICKET_NARROW_IDS;
    if (!insert_count && take_first_lane(site, with_span_id(words_payload(words, size_bytes), id)))
        return ticket_make(id, 0) | 1;
    return begin_payload(
        site, &(struct payload){words, size_bytes, inserts, insert_count, {site->text_arguments}},
        id);
}

SPUR_OUT_OF_LINE void end_anyhow(struct spur_site *site, uint64_t substream_id, uint32_t ticket,
                                 size_t size_bytes)
{
    uint32_t span_id = ticket_span_id(ticket), sessions = ticket & ticket_room(ticket);
    struct small_payload small = with_span_id(short_payload(substream_id, 0, size_bytes), span_id);
    if (take_any_lane(site, small, sessions))
        return;
    uint64_t words[SPUR_FEWEST_WORDS] = {substream_id};
    spur_dispatch(site, &(struct payload){.words = words, .words_bytes = size_bytes}, sessions,
                  span_id);
}

SPUR_HOT_INLINE void end_span(struct spur_site *site, uint64_t substream_id, uint32_t sessions,
                              size_t size_bytes)
{
    struct small_payload payload =
        with_span_id(short_payload(substream_id, 0, size_bytes), sessions >> TICKET_FEW_SESSIONS);
    if (SPUR_RARELY((sessions & (1u << TICKET_WIDE_BIT | 1)) != 1 ||
                    !take_first_lane(site, payload)))
        end_anyhow(site, substream_id, sessions, size_bytes);
}

void spur_tracer_end_span(struct spur_site *site, uint64_t substream_id, uint32_t sessions)
{
    end_span(site, substream_id, sessions, SUBSTREAM_BYTES);
}

void spur_hooks_end_span(struct spur_site *site, uint32_t sessions)
{
    end_span(site, 0, sessions, 0);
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
    if (!site->text_arguments) {
        spur_tracer_emit(site, words, size_bytes);
        return;
    }
    const struct spur_site_class *declaration = site->declaration;
    uint64_t kept[SPUR_MOST_FIELDS + 1] = {0};
    struct spur_insert inserts[SPUR_MOST_FIELDS];
    struct payload payload = {kept, 0, inserts, 0, {UINT64_MAX}};
    const char *value = (const char *)words;
    for (size_t i = 0; value < (const char *)words + size_bytes; i++) {
        size_t value_bytes = scalar_bytes(declaration->fields[i].scalar);
        if (site->text_arguments >> i & 1) {
            const char *text;
            memcpy(&text, value, sizeof text);
            text = text ? text : NULL_TEXT;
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
    spur_emit_payload(site, &payload);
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
