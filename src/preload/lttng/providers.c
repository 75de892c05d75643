#include "preload/lttng/providers.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload/claims.h"

enum {
    /* That of LTTng-UST 2.13 to 2.15. */
    PROVIDER_VERSION = 3,
    DEFAULT_LEVEL = 13,
    REASON_BYTES = 256,
};

/* One event on its way. */
struct translation {
    struct spur_dynamic_field fields[SPUR_DYNAMIC_MOST_FIELDS];
    size_t field_count;
    struct provided_event *event;
    size_t step_count;
};

static bool translate_number(const struct lttng_ust_type_common *type,
                             struct spur_dynamic_field *field, struct step *step)
{
    if (type->type == lttng_ust_type_float) {
        const struct lttng_ust_type_float *real = (const void *)type;
        bool is_double = real->mant_dig == DBL_MANT_DIG;
        field->scalar = is_double ? SPUR_SCALAR_F64 : SPUR_SCALAR_F32;
        step->size_bytes = is_double ? 8 : step->kind == STEP_NUMBER ? 0 : 4;
        return (is_double || real->mant_dig == FLT_MANT_DIG) && !real->reverse_byte_order;
    }
    const struct lttng_ust_type_integer *integer = (const void *)type;
    if (type->type != lttng_ust_type_integer || integer->size < 8 || integer->size > 64 ||
        integer->size & (integer->size - 1))
        return false;
    step->size_bytes = (uint8_t)(integer->size / 8);
    step->is_reversed = integer->reverse_byte_order;
    field->scalar = (integer->base == 16   ? SPUR_SCALAR_X8
                     : integer->signedness ? SPUR_SCALAR_I8
                                           : SPUR_SCALAR_U8) +
                    __builtin_ctz(step->size_bytes);
    return true;
}

/* A label that the field could never hold is left out. */
static bool translate_labels(const struct lttng_ust_enum_desc *description,
                             struct spur_dynamic_field *field)
{
    struct spur_dynamic_label *labels = calloc(description->nr_entries + 1, sizeof *labels);
    unsigned spare_bits = 64 - 8 * scalar_bytes(field->scalar);
    bool is_signed = scalar_is_signed(field->scalar);
    uint64_t flip = is_signed ? UINT64_C(1) << 63 : 0, next = 0;
    uint64_t most = (UINT64_MAX >> spare_bits >> is_signed) ^ flip, least = is_signed ? ~most : 0;
    for (unsigned i = 0; labels && i < description->nr_entries; i++) {
        const struct lttng_ust_enum_entry *entry = description->entries[i];
        bool is_next = entry->options & LTTNG_UST_ENUM_ENTRY_OPTION_IS_AUTO;
        uint64_t low = (is_next ? next : entry->start.value) ^ flip,
                 high = (is_next ? next : entry->end.value) ^ flip;
        next = (high ^ flip) + 1;
        low = low < least ? least : low;
        high = high > most ? most : high;
        if (low <= high)
            labels[field->count++] = (struct spur_dynamic_label){
                entry->string, (int64_t)(low ^ flip), (int64_t)(high ^ flip)};
    }
    field->shape = field->count ? SPUR_SHAPE_ENUM : SPUR_SHAPE_SCALAR;
    return (field->labels = labels);
}

static bool translate_type(const struct lttng_ust_type_common *type,
                           struct spur_dynamic_field *field, struct step *step)
{
    const struct lttng_ust_type_array *array = (const void *)type;
    const struct lttng_ust_type_sequence *sequence = (const void *)type;
    const struct lttng_ust_type_enum *enumeration = (const void *)type;
    if (type->type == lttng_ust_type_string ||
        (type->type == lttng_ust_type_array && array->encoding)) {
        field->shape = SPUR_SHAPE_STRING;
        step->kind = STEP_STRING;
        return true;
    }
    if (type->type == lttng_ust_type_array) {
        field->shape = SPUR_SHAPE_ARRAY;
        field->count = array->length;
        step->kind = STEP_ARRAY;
        return translate_number(array->elem_type, field, step);
    }
    if (type->type == lttng_ust_type_sequence) {
        field->shape = sequence->encoding ? SPUR_SHAPE_TEXT : SPUR_SHAPE_SEQUENCE;
        *step = (struct step){STEP_SEQUENCE, 1, false};
        return !sequence->length_name &&
               (sequence->encoding || translate_number(sequence->elem_type, field, step));
    }
    return type->type == lttng_ust_type_enum
               ? translate_number(enumeration->container_type, field, step) &&
                     translate_labels(enumeration->desc, field)
               : translate_number(type, field, step);
}

/* Returns the field that is not understood, or NULL. */
static const char *translate_fields(const struct lttng_ust_tracepoint_class *class,
                                    struct translation *to)
{
    for (size_t i = 0; i < class->nr_fields; i++) {
        const struct lttng_ust_event_field *from = class->fields[i];
        if (from->nowrite)
            continue;
        struct step *step = &to->event->steps[to->step_count++];
        if (i + 1 < class->nr_fields &&
            class->fields[i + 1]->type->type == lttng_ust_type_sequence &&
            !class->fields[i + 1]->nowrite) {
            step->kind = STEP_LENGTH;
            continue;
        }
        if (to->field_count == SPUR_DYNAMIC_MOST_FIELDS)
            return from->name;
        struct spur_dynamic_field *field = &to->fields[to->field_count++];
        field->name = from->name;
        if (!translate_type(from->type, field, step))
            return from->name;
        to->event->value_count += 1 + (step->kind == STEP_SEQUENCE);
    }
    return NULL;
}

static void offer_event(struct provided_event *event,
                        const struct lttng_ust_event_desc *description, const void *owner)
{
    event->recorder = (struct lttng_ust_event_recorder){
        .struct_size = sizeof event->recorder, .parent = &event->common, .chan = &channel};
    event->common = (struct lttng_ust_event_common){.struct_size = sizeof event->common,
                                                    .type = LTTNG_UST_EVENT_TYPE_RECORDER,
                                                    .child = &event->recorder,
                                                    .enabled = 1};
    event->offer =
        (struct offer){.owner = owner,
                       .provider_name = description->probe_desc->provider_name,
                       .event_name = description->event_name,
                       .signature = description->tp_class->signature,
                       .probes = {{description->tp_class->probe_callback, &event->common}}};
    spur_lttng_offer(&event->offer);
}

static void add_event(const struct lttng_ust_event_desc *description, const void *owner)
{
    char name[REASON_BYTES * 2], reason[REASON_BYTES];
    snprintf(name, sizeof name, "%s:%s", description->probe_desc->provider_name,
             description->event_name);
    struct translation *translation = calloc(1, sizeof *translation);
    struct provided_event *event =
        calloc(1, sizeof *event + description->tp_class->nr_fields * sizeof *event->steps);
    const char *odd_field = NULL;
    if (translation && (translation->event = event) &&
        !(odd_field = translate_fields(description->tp_class, translation)))
        event->declared = spur_hooks_declare(name,
                                             description->loglevel && *description->loglevel
                                                 ? **description->loglevel
                                                 : DEFAULT_LEVEL,
                                             translation->fields, translation->field_count);
    if (event && event->declared) {
        offer_event(event, description, owner);
    } else {
        snprintf(reason, sizeof reason, "--lttng: %.80s is left out: %s%.100s", name,
                 odd_field ? "Spur has no type for its field " : "",
                 odd_field ? odd_field : spur_dynamic_problem());
        spur_hooks_note_missing(reason);
        free(event);
    }
    for (size_t i = 0; translation && i < translation->field_count; i++)
        free((void *)translation->fields[i].labels);
    free(translation);
}

CLAIM(lttng_ust_probe_register);

/* The program aborts if it gets NULL. */
EXPORTED struct lttng_ust_registered_probe *
lttng_ust_probe_register(const struct lttng_ust_probe_desc *provider)
{
    int saved_errno = errno;
    if (provider->major != PROVIDER_VERSION || provider->struct_size < sizeof *provider) {
        char reason[REASON_BYTES];
        snprintf(reason, sizeof reason,
                 "--lttng: the provider %.80s has version %u.%u, and is left out; LTTng-UST 2.13 "
                 "to 2.15 make version %d",
                 provider->provider_name, provider->major, provider->minor, PROVIDER_VERSION);
        spur_hooks_note_missing(reason);
    } else {
        for (unsigned i = 0; i < provider->nr_events; i++)
            add_event(provider->event_desc[i], provider);
        if (strstr(provider->provider_name, "lttng_ust_cyg_profile"))
            state_dump_emit();
    }
    errno = saved_errno;
    return (struct lttng_ust_registered_probe *)provider;
}

EXPORTED void lttng_ust_probe_unregister(struct lttng_ust_registered_probe *provider)
{
    spur_lttng_withdraw(provider);
}
