#include "tracer/linux/dispatch.h"

#include <string.h>

#include "tracer/core/filter.h"
#include "tracer/linux/context.h"
#include "tracer/linux/naming.h"
#include "tracer/linux/plan.h"
#include "tracer/linux/registration.h"
#include "tracer/linux/writer.h"

/* An event on its way to one session. */
struct delivery {
    const struct spur_site *site;
    const struct payload *payload;
    uint32_t span_id;
    struct attachment *attachment;
    struct context_values contexts;
};

/* Conditions */

#define LOAD_AS(type, member, value_kind)                                          \
    do {                                                                           \
        type number;                                                               \
        memcpy(&number, data, sizeof number);                                      \
        *value = (struct filter_value){.kind = (value_kind), .as.member = number}; \
    } while (0)

SPUR_HOT_INLINE void load_scalar(const char *data, uint8_t scalar, struct filter_value *value)
{
    switch (scalar) {
    case SPUR_SCALAR_U16:
    case SPUR_SCALAR_X16:
        LOAD_AS(uint16_t, u64, FILTER_UNSIGNED);
        break;
    case SPUR_SCALAR_U32:
    case SPUR_SCALAR_X32:
        LOAD_AS(uint32_t, u64, FILTER_UNSIGNED);
        break;
    case SPUR_SCALAR_U64:
    case SPUR_SCALAR_X64:
        LOAD_AS(uint64_t, u64, FILTER_UNSIGNED);
        break;
    case SPUR_SCALAR_I8:
        LOAD_AS(int8_t, i64, FILTER_SIGNED); /* NOLINT(bugprone-signed-char-misuse): a number */
        break;
    case SPUR_SCALAR_I16:
        LOAD_AS(int16_t, i64, FILTER_SIGNED);
        break;
    case SPUR_SCALAR_I32:
        LOAD_AS(int32_t, i64, FILTER_SIGNED);
        break;
    case SPUR_SCALAR_I64:
        LOAD_AS(int64_t, i64, FILTER_SIGNED);
        break;
    case SPUR_SCALAR_F32:
        LOAD_AS(float, f64, FILTER_FLOAT);
        break;
    case SPUR_SCALAR_F64:
        LOAD_AS(double, f64, FILTER_FLOAT);
        break;
    default:
        LOAD_AS(uint8_t, u64, FILTER_UNSIGNED);
    }
}

SPUR_HOT_INLINE void load_field(const struct payload *payload, union value_address address,
                                struct filter_value *value)
{
    if (address.source == SOURCE_WORDS) {
        load_scalar((const char *)payload->words + address.position, address.scalar, value);
        return;
    }
    const struct spur_insert *insert = &payload->inserts[address.insert];
    size_t element_bytes = scalar_bytes(address.scalar);
    if (address.source == SOURCE_ELEMENT &&
        (uint64_t)address.position * element_bytes < insert->size_bytes) {
        load_scalar((const char *)insert->data + address.position * element_bytes, address.scalar,
                    value);
        return;
    }
    size_t size = address.source == SOURCE_TEXT && insert->size_bytes
                      ? strnlen(insert->data, insert->size_bytes)
                      : insert->size_bytes;
    *value = (struct filter_value){.kind = address.source == SOURCE_ELEMENT ? FILTER_MISSING
                                                                            : FILTER_TEXT,
                                   .size = size,
                                   .as.text = insert->data};
}

SPUR_OUT_OF_LINE struct filter_value load_context(struct delivery *delivery,
                                                  union value_address address)
{
    struct filter_value value = {.kind = FILTER_SIGNED};
    naming_identify(delivery->attachment);
    if (address.source == SOURCE_CONTEXT) {
        value.as.u64 =
            spur_context_get(&delivery->contexts, delivery->attachment, address.position);
        if (address.position != CONTEXT_THREAD_NAME)
            return value;
        return (struct filter_value){
            .kind = FILTER_TEXT, .size = value.as.u64, .as.text = delivery->contexts.thread_name};
    }
    uint32_t cpu = delivery->attachment->session.settings.is_per_thread
                       ? MOST_CPUS
                       : processor_cpu(spur_process.rseq_offset);
    value.as.i64 = address.source == SOURCE_PROCESS  ? spur_thread.process_id
                   : address.source == SOURCE_THREAD ? (int32_t)spur_thread.id
                   : cpu < MOST_CPUS                 ? (int32_t)cpu
                                                     : RING_NO_CPU;
    return value;
}

SPUR_HOT_INLINE void load_value(const void *context, uint64_t argument, struct filter_value *value)
{
    struct delivery *delivery = (struct delivery *)context;
    union value_address address = {argument};
    if (address.source <= SOURCE_TEXT)
        load_field(delivery->payload, address, value);
    else
        *value = load_context(delivery, address);
}

SPUR_HOT_INLINE const struct filter_op *ops_of(const struct conditions *conditions,
                                               const struct condition *condition)
{
    return (const struct filter_op *)((const char *)conditions + condition->ops_offset);
}

/* A test is any steps of arithmetic with constants, and then a comparison with one. */
SPUR_OUT_OF_LINE bool passes_any_test(const struct payload *payload, union value_address address,
                                      const struct filter_op *test, const char *pool)
{
    struct filter_value field;
    load_field(payload, address, &field);
    for (;; test++) {
        struct filter_value constant = filter_constant(test, pool);
        if (test->code <= FILTER_MATCH)
            return filter_compare(test->code, &field, &constant);
        filter_apply_slowly(test->code, &field, &constant, NULL);
    }
}

/* Stays in registers for as long as every number is a natural one. */
SPUR_OUT_OF_LINE bool passes_arithmetic(const struct payload *payload, union value_address address,
                                        const struct filter_op *test, const char *pool)
{
    struct filter_value field;
    load_scalar((const char *)payload->words + address.position, address.scalar, &field);
    bool is_natural = filter_is_integer(&field) && !filter_is_negative(&field);
    uint64_t number = field.as.u64;
    for (const struct filter_op *op = test; is_natural && op->kind == FILTER_UNSIGNED; op++) {
        if (op->code < FILTER_MATCH)
            return filter_holds(op->code, filter_order_naturals(number, op->argument));
        is_natural = filter_work_on_naturals(op->code, number, op->argument, &number);
    }
    return passes_any_test(payload, address, test, pool);
}

SPUR_OUT_OF_LINE bool passes_glob(const struct spur_insert *string, const struct filter_op *test,
                                  const char *pool)
{
    return glob_matches(pool + test->argument, test->size, string->data, string->size_bytes);
}

SPUR_HOT_INLINE bool passes_test(const struct payload *payload, union value_address address,
                                 const struct filter_op *test, const char *pool)
{
    if (SPUR_RARELY(test->code >= FILTER_EQUAL)) {
        if (address.source == SOURCE_WORDS)
            return passes_arithmetic(payload, address, test, pool);
        if (address.source != SOURCE_STRING || test->kind != FILTER_TEXT)
            return passes_any_test(payload, address, test, pool);
        const struct spur_insert *string = &payload->inserts[address.insert];
        if (test->code <= FILTER_UNEQUAL && string->size_bytes != test->size)
            return test->code == FILTER_UNEQUAL;
        return test->code == FILTER_MATCH ? passes_glob(string, test, pool)
                                          : passes_any_test(payload, address, test, pool);
    }
    struct filter_value field;
    load_scalar((const char *)payload->words + address.position, address.scalar, &field);
    uint64_t range[2];
    memcpy(range, pool + test->argument, sizeof range);
    return (field.as.u64 - range[0] <= range[1]) == (test->code == FILTER_WITHIN);
}

/* The commonest conditions need no stack. */
SPUR_HOT_INLINE bool holds_simply(const struct payload *payload,
                                  const struct conditions *conditions,
                                  const struct condition *condition)
{
    for (const struct filter_op *op = ops_of(conditions, condition);; op++) {
        union value_address address = {op++->argument};
        bool truth =
            passes_test(payload, address, op, (const char *)conditions + condition->pool_offset);
        while (op->code > FILTER_MATCH)
            op++;
        for (op++; op->code == (truth ? FILTER_OR_ELSE : FILTER_AND_THEN);)
            op += 1 + op->size;
        if (op->code == FILTER_END)
            return truth;
    }
}

static bool holds(struct delivery *delivery, const struct conditions *conditions,
                  const struct condition *condition)
{
    if (condition->is_simple)
        return holds_simply(delivery->payload, conditions, condition);
    struct filter_value result =
        filter_run(ops_of(conditions, condition), (const char *)conditions + condition->pool_offset,
                   (struct filter_host){.load = load_value, .context = delivery});
    return filter_is_true(&result);
}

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
    struct spur_site_field fields[SPUR_MOST_FIELDS];
    _Static_assert((int)CONTEXT_COUNT < (int)SPUR_MOST_FIELDS, "they fit");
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
    spur_payload_add_aligned(event, delivery->payload, declaration->role, fields,
                             declaration->field_count);
    event->alignment_mask = 7;
}

SPUR_OUT_OF_LINE void record_generally(const struct delivery *delivery, union plan plan,
                                       const struct payload *contexts)
{
    const struct session *session = &delivery->attachment->session;
    struct ring_event event;
    event.id = plan.id;
    event.alignment_mask = event.piece_count = event.payload_bytes = 0;
    if (session->settings.is_aligned) {
        add_aligned(&event, delivery, contexts);
    } else {
        if (contexts->words_bytes)
            spur_payload_add_packed(&event, contexts);
        spur_payload_add_packed(&event, delivery->payload);
    }
    bool fits =
        payload_bytes(delivery->payload) <= session->settings.most_payload_bytes &&
        event.payload_bytes <=
            ring_most_payload_bytes(session->settings.groups[plan.group].geometry.slot_bytes);
    if (!fits)
        session->header->had_oversized_event = true;
    spur_writer_move(delivery->attachment, plan.group, fits ? &event : NULL);
}

static bool record_ordinarily(const struct delivery *delivery, union plan plan,
                              const struct payload *contexts)
{
    const struct payload *payload = delivery->payload;
    struct small_event event = {spur_process.stamp, plan.id, payload->words,
                                payload_bytes(contexts) + payload_bytes(payload)};
    if (event.size_bytes > SMALL_EVENT_BYTES || plan.id >= EVENT_ESCAPE_ID ||
        delivery->attachment->session.settings.is_aligned)
        return false;
    uint64_t flat[SMALL_EVENT_BYTES / 8 + PAYLOAD_SLACK_WORDS];
    if (contexts->words_bytes || payload->insert_count) {
        payload_flatten(payload, contexts->words_bytes ? payload_flatten(contexts, (char *)flat)
                                                       : (char *)flat);
        event.words = flat;
    }
    return writer_step(&delivery->attachment->tables->lanes[plan.group], event);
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
    if (!record_ordinarily(delivery, plan, &contexts.payload))
        record_generally(delivery, plan, &contexts.payload);
    const struct conditions *conditions = plan_conditions(attachment, plan);
    if (conditions && conditions->trigger.ops_offset &&
        holds(delivery, conditions, &conditions->trigger))
        spur_session_want_snapshot(&attachment->session);
}

SPUR_OUT_OF_LINE uint32_t deliver(struct spur_site *site, const struct payload *payload,
                                  uint32_t sessions, uint32_t span_id)
{
    if (SPUR_RARELY(!shortcut_refresh(site).is_on)) {
        __atomic_store_n(&site->was_on, false, __ATOMIC_RELAXED);
        return 0;
    }
    uint32_t index = site_index(site);
    uint32_t wanted = 0;
    struct delivery delivery;
    delivery.site = site;
    delivery.payload = payload;
    delivery.span_id = span_id;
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
