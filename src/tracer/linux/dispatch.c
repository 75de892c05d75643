#include "tracer/linux/dispatch.h"

#include <alloca.h>
#include <string.h>

#include "tracer/linux/delivery.h"
#include "tracer/linux/plan.h"
#include "tracer/linux/registration.h"
#include "tracer/linux/rescue.h"
#include "tracer/linux/timed_spans.h"
#include "tracer/linux/writer.h"

/* Tells quickly that a process's only session does not want an event. False if it cannot tell. */
SPUR_HOT_INLINE bool is_rejected(const struct spur_site *site, const struct payload *payload)
{
    uint32_t active = spur_process.active;
    if (!active || active & (active - 1) ||
        spur_process.mailbox->generation != spur_process.seen_generation)
        return false;
    const struct attachment *attachment = spur_process.attachments[__builtin_ctz(active)];
    union plan plan = {
        attachment->plans[__atomic_load_n(&site->index, __ATOMIC_RELAXED) % CLASS_TABLE_IDS]};
    const struct conditions *conditions = plan_conditions(attachment, plan);
    return conditions && conditions->filter.is_simple && plan_is_current(attachment, plan) &&
           !(attachment->session.settings.contexts >> CONTEXT_HIT_COUNT & 1) &&
           !holds_simply(payload, conditions, &conditions->filter);
}

/* Recording */

static void add_aligned(struct ring_event *event, const struct delivery *delivery,
                        const struct payload *contexts)
{
    const struct spur_site_class *declaration = delivery->site->declaration;
    struct spur_site_field *fields =
        alloca((CONTEXT_COUNT + 1 + declaration->field_count) * sizeof *fields);
    size_t context_count =
        spur_settings_list_contexts(&delivery->attachment->session.settings, fields);
    if (role_is_span(declaration->role))
        fields[context_count++] = (struct spur_site_field){.scalar = SPUR_SCALAR_U32};
    if (context_count)
        spur_payload_add_aligned(event, contexts, SPUR_ROLE_EVENT, fields, context_count);
    for (size_t i = 0; i < declaration->field_count; i++)
        fields[i] = declaration->role == SPUR_ROLE_LOG && delivery->site->text_arguments >> i & 1
                        ? (struct spur_site_field){.shape = SPUR_SHAPE_STRING}
                        : declaration->fields[i];
    /* A span with no words lacks even a substream. */
    spur_payload_add_aligned(event, delivery->payload,
                             delivery->payload->words_bytes ? declaration->role : SPUR_ROLE_EVENT,
                             fields, declaration->field_count);
    event->alignment_mask = 7;
}

/* A signal handler's stack is small, so this follows the event, and not the largest one. */
static size_t pieces_bytes(const struct delivery *delivery)
{
    size_t field_count = delivery->attachment->session.settings.is_aligned
                             ? delivery->site->declaration->field_count
                             : delivery->payload->insert_count;
    return (CONTEXT_COUNT + 3 + payload_most_pieces(field_count)) * sizeof(struct ring_piece);
}

static void add_pieces(struct ring_event *event, const struct delivery *delivery,
                       const struct payload *contexts)
{
    if (delivery->attachment->session.settings.is_aligned) {
        add_aligned(event, delivery, contexts);
        return;
    }
    if (contexts->words_bytes)
        spur_payload_add_packed(event, contexts);
    spur_payload_add_packed(event, delivery->payload);
}

SPUR_OUT_OF_LINE struct receipt record_generally(const struct delivery *delivery, union plan plan,
                                                 const struct payload *contexts)
{
    const struct session *session = &delivery->attachment->session;
    struct ring_event event = {.id = plan.id, .pieces = alloca(pieces_bytes(delivery))};
    add_pieces(&event, delivery, contexts);
    bool fits =
        payload_bytes(delivery->payload) <= session->settings.most_payload_bytes &&
        event.payload_bytes <=
            ring_most_payload_bytes(session->settings.groups[plan.group].geometry.slot_bytes);
    if (!fits)
        session->header->had_oversized_event = true;
    return spur_writer_move(delivery->attachment, plan.group, fits ? &event : NULL);
}

static bool record_ordinarily(const struct delivery *delivery, union plan plan,
                              const struct payload *contexts, struct receipt *receipt)
{
    const struct payload *payload = delivery->payload;
    struct small_payload small = {.form = SMALL_WORDS,
                                  .words = payload->words,
                                  .size_bytes = payload_bytes(contexts) + payload_bytes(payload)};
    if (small.size_bytes > SMALL_EVENT_BYTES || plan.id >= EVENT_ESCAPE_ID ||
        delivery->attachment->session.settings.is_aligned)
        return false;
    uint64_t flat[SMALL_EVENT_BYTES / 8 + PAYLOAD_SLACK_WORDS];
    if (contexts->words_bytes || payload->insert_count) {
        payload_flatten(payload, contexts->words_bytes ? payload_flatten(contexts, (char *)flat)
                                                       : (char *)flat);
        small.words = flat;
    }
    /* The reserve's ring has a timebase only shortly after a general move has needed it. */
    struct lane *lanes = delivery->attachment->tables->lanes;
    uint32_t reserve = settings_reserve_of(&delivery->attachment->session.settings, plan.group);
    return writer_step(&lanes[plan.group], plan.id, small, receipt) ||
           (reserve && writer_step(&lanes[reserve], plan.id, small, receipt));
}

/* Triggers that need a span's duration */

static struct rescue_origin origin_of(const struct delivery *delivery, struct receipt receipt)
{
    return (struct rescue_origin){receipt.time_ns, receipt.ring->label.index, receipt.ring->owner,
                                  delivery->attachment->tables->process_instance};
}

SPUR_OUT_OF_LINE void keep_begin(const struct delivery *delivery, union plan plan,
                                 const struct payload *contexts, struct receipt receipt)
{
    struct timed_span span = {delivery->site, plan.word,
                              spur_thread.id, origin_of(delivery, receipt),
                              *contexts,      *delivery->payload};
    spur_timed_span_keep(delivery->attachment, delivery->span_id, &span);
}

SPUR_OUT_OF_LINE void test_span(const struct delivery *end, union plan end_plan,
                                const struct payload *contexts, struct receipt receipt)
{
    struct timed_span *span = spur_timed_span_take(end->attachment, end->span_id);
    if (!span)
        return;
    union plan plan = {span->plan};
    struct delivery begin = *end;
    begin.site = span->site;
    begin.payload = &span->payload;
    begin.thread_id = span->thread_id;
    /* An end that was lost has no time of its own. */
    uint64_t end_ns = receipt.ring ? receipt.time_ns : (uint64_t)spur_clock_now_ns();
    begin.duration_ns = end_ns > span->origin.time_ns ? end_ns - span->origin.time_ns : 0;
    const struct conditions *conditions = plan_conditions(end->attachment, plan);
    if (holds(&begin, conditions, &conditions->trigger)) {
        struct ring_event events[] = {
            {.id = plan.id, .thread_id = span->thread_id, .pieces = alloca(pieces_bytes(&begin))},
            {.id = end_plan.id, .thread_id = spur_thread.id, .pieces = alloca(pieces_bytes(end))}};
        add_pieces(&events[0], &begin, &span->contexts);
        add_pieces(&events[1], end, contexts);
        if (receipt.ring)
            spur_rescue_offer(&end->attachment->session, events,
                              (struct rescue_origin[]){span->origin, origin_of(end, receipt)});
        spur_session_want_snapshot(&end->attachment->session);
    }
    spur_timed_span_release(span);
}

SPUR_OUT_OF_LINE void record(struct delivery *delivery, union plan plan)
{
    struct attachment *attachment = delivery->attachment;
    naming_identify(attachment);
    if (plan.verdict == VERDICT_LOSE) {
        attachment->session.header->had_unknown_class = true;
        spur_writer_move(attachment, plan.group, NULL);
        return;
    }
    struct context_payload contexts;
    contexts.payload = (struct payload){0};
    if (attachment->session.settings.contexts)
        spur_context_pack(&delivery->contexts, attachment, &contexts);
    if (role_is_span(delivery->site->declaration->role)) {
        memcpy((char *)contexts.words + contexts.payload.words_bytes, &delivery->span_id,
               SPAN_ID_BYTES);
        contexts.payload.words = contexts.words;
        contexts.payload.words_bytes += SPAN_ID_BYTES;
    }
    struct receipt receipt;
    if (!record_ordinarily(delivery, plan, &contexts.payload, &receipt))
        receipt = record_generally(delivery, plan, &contexts.payload);
    const struct conditions *conditions = plan_conditions(attachment, plan);
    if (!conditions)
        return;
    if (!conditions->is_timed) {
        if (conditions->trigger.ops_offset && holds(delivery, conditions, &conditions->trigger))
            spur_session_want_snapshot(&attachment->session);
    } else if (!conditions->trigger.ops_offset) {
        test_span(delivery, plan, &contexts.payload, receipt);
    } else if (receipt.ring) {
        keep_begin(delivery, plan, &contexts.payload, receipt);
    }
}

SPUR_OUT_OF_LINE uint32_t deliver(struct spur_site *site, const struct payload *payload,
                                  uint32_t sessions, uint32_t span_id)
{
    if (SPUR_RARELY(!shortcut_refresh(site))) {
        __atomic_store_n(&site->was_on, false, __ATOMIC_RELAXED);
        return 0;
    }
    uint32_t index = site_index(site);
    uint32_t wanted = 0;
    struct delivery delivery;
    delivery.site = site;
    delivery.payload = payload;
    delivery.span_id = span_id;
    delivery.thread_id = 0;
    for (uint32_t left = spur_process.active & sessions; left; left &= left - 1) {
        struct attachment *attachment = delivery.attachment =
            spur_process.attachments[__builtin_ctz(left)];
        union plan plan = plan_of(attachment, index);
        if (plan.verdict == VERDICT_OFF)
            continue;
        delivery.contexts.known = 1 << CONTEXT_HIT_COUNT;
        if (attachment->session.settings.contexts >> CONTEXT_HIT_COUNT & 1)
            delivery.contexts.numbers[CONTEXT_HIT_COUNT] =
                attachment->tables->hit_counts[index % CLASS_TABLE_IDS]++;
        const struct conditions *conditions = plan_conditions(attachment, plan);
        if (conditions && conditions->filter.ops_offset &&
            !holds(&delivery, conditions, &conditions->filter))
            continue;
        record(&delivery, plan);
        wanted |= left & -left;
    }
    return wanted;
}

uint32_t spur_dispatch(struct spur_site *site, const struct payload *payload, uint32_t sessions,
                       uint32_t span_id)
{
    return is_rejected(site, payload) ? 0 : deliver(site, payload, sessions, span_id);
}

void spur_dispatch_words(struct spur_site *site, const uint64_t *words, size_t size_bytes)
{
    struct payload payload = {.words = words, .words_bytes = size_bytes};
    if (!is_rejected(site, &payload))
        deliver(site, &payload, ALL_SESSIONS, 0);
}
