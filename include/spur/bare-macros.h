/*
 * The bare-metal half of tracer-macros.h. SPUR_EVENT(net, rx, SPUR_INFO, SPUR_U32(size)) comes to:
 *
 *     static const struct {...} spur_net_0_rx_record = {..., "net:rx\0size"};    in spur_classes
 *     static void spur_net_0_rx_emit(uint32_t spur_value_of_size, int spur_end)
 *     {
 *         spur_put_number(&spur_packing, &spur_value_of_size, 4);                measures
 *         if (spur_put_reserve(&spur_packing, &spur_net_0_rx_record)) {
 *             spur_put_number(&spur_packing, &spur_value_of_size, 4);            stores
 *             spur_bare_commit(spur_packing.ring);
 *         }
 *     }
 *
 * A record holds its texts, since a string literal that it pointed to would stay in flash.
 */
#ifndef SPUR_BARE_MACROS_H
#define SPUR_BARE_MACROS_H

#include "bare-abi.h"

SPUR_ASSERT_(sizeof(int) == 4, "the tracer needs a processor of 32 or 64 bits");

/* Only sizes that depend on the values are left of it after optimisation. */
struct spur_packer {
    int is_storing;
    size_t size_bytes;
    size_t *lengths; /* of the strings, which are measured once */
    size_t index;
    char *payload;
    struct spur_bare_ring *ring;

    /* Of a log statement. */
    uint64_t *values;
    uint32_t kinds;
    uint32_t pointers;
};

SPUR_INLINE_ size_t spur_put_room(struct spur_packer *packer, size_t size_bytes, size_t alignment)
{
    size_t at =
        packer->size_bytes + (SPUR_BARE_ALIGNS_ ? -packer->size_bytes & (alignment - 1) : 0);
    packer->size_bytes = at + size_bytes;
    return at;
}

/* A compiler that optimises for size would make a call of memcpy. */
#define SPUR_STORE_AS_(type, place, number)                                            \
    do {                                                                               \
        typedef type spur_stored                                                       \
            __attribute__((may_alias, aligned(SPUR_BARE_ALIGNS_ ? sizeof(type) : 1))); \
        *SPUR_CAST_(spur_stored *, place) = *SPUR_CAST_(const spur_stored *, number);  \
    } while (0)

SPUR_INLINE_ void spur_put_number(struct spur_packer *packer, const void *number, size_t size_bytes)
{
    size_t at = spur_put_room(packer, size_bytes, size_bytes);
    if (!packer->is_storing)
        return;
    void *place = packer->payload + at;
    if (size_bytes == 1)
        SPUR_STORE_AS_(uint8_t, place, number);
    else if (size_bytes == 2)
        SPUR_STORE_AS_(uint16_t, place, number);
    else if (size_bytes == 4)
        SPUR_STORE_AS_(uint32_t, place, number);
    else
        SPUR_STORE_AS_(uint64_t, place, number);
}

SPUR_INLINE_ void spur_put_elements(struct spur_packer *packer, const void *data, size_t size_bytes,
                                    size_t element_bytes)
{
    size_t at = spur_put_room(packer, size_bytes, element_bytes);
    if (packer->is_storing && size_bytes)
        __builtin_memcpy(packer->payload + at, data, size_bytes);
}

#define spur_put_insert(packer, data, size_bytes) \
    spur_put_elements(packer, data, size_bytes, sizeof *(data))

SPUR_INLINE_ void spur_put_measured(struct spur_packer *packer, const char *text, size_t size_bytes)
{
    size_t at = spur_put_room(packer, size_bytes + 1, 1);
    if (packer->is_storing)
        spur_bare_store_string(packer->payload + at, text, size_bytes);
}

SPUR_INLINE_ void spur_put_string(struct spur_packer *packer, const char *string)
{
    const char *text = string ? string : "(null)";
    if (!packer->is_storing)
        packer->lengths[packer->index] = __builtin_strlen(text);
    spur_put_measured(packer, text, packer->lengths[packer->index++]);
}

SPUR_INLINE_ void spur_put_counted(struct spur_packer *packer, const void *data, size_t count,
                                   size_t element_bytes)
{
    uint32_t stored = spur_stored_count(data, count);
    spur_put_number(packer, &stored, sizeof stored);
    spur_put_elements(packer, data, stored * element_bytes, element_bytes);
}

SPUR_INLINE_ int spur_put_reserve(struct spur_packer *packer, const void *record)
{
    packer->ring = spur_bare_reserve(record, packer->size_bytes);
    if (!packer->ring)
        return 0;
    packer->is_storing = 1;
    packer->payload = packer->ring->payload;
    packer->size_bytes = packer->index = 0;
    return 1;
}

SPUR_INLINE_ void spur_put_log_value(struct spur_packer *packer, const void *number,
                                     size_t size_bytes, int is_pointer, int is_text)
{
    (void)is_text;
    uint32_t kind = is_pointer        ? SPUR_BARE_POINTER
                    : size_bytes == 4 ? SPUR_BARE_NARROW
                                      : SPUR_BARE_WIDE;
    __builtin_memcpy(&packer->values[packer->index], number, size_bytes);
    packer->kinds |= kind << 2 * packer->index;
    packer->pointers |= (is_pointer ? 1u : 0u) << packer->index++;
}

SPUR_INLINE_ const char *spur_skip_conversion(const char *at, const char *conversion, int is_wanted)
{
    const char *found = at && is_wanted ? __builtin_strstr(at, conversion) : at;
    return found && is_wanted ? found + 2 : found;
}

/* Whether the compiler can see that the format has this conversion for each of the pointers. */
SPUR_INLINE_ int spur_converts_all(const char *format, const char *conversion, uint32_t pointers)
{
#ifdef __OPTIMIZE__
    int count = __builtin_popcount(pointers);
    const char *at = count > 4 || __builtin_strstr(format, "%%") ? NULL : format;
    at = spur_skip_conversion(at, conversion, count > 0);
    at = spur_skip_conversion(at, conversion, count > 1);
    at = spur_skip_conversion(at, conversion, count > 2);
    at = spur_skip_conversion(at, conversion, count > 3);
    int does = at != NULL;
    return __builtin_constant_p(does) && does;
#else
    (void)format, (void)conversion, (void)pointers;
    return 0;
#endif
}

/* The format is left in flash only by the last of these. */
SPUR_INLINE_ void spur_put_log(const struct spur_packer *packer, const void *record,
                               const char *format)
{
    if (!packer->pointers || spur_converts_all(format, "%p", packer->pointers))
        spur_bare_log(record, packer->index ? packer->values : NULL, packer->kinds, 0);
    else if (spur_converts_all(format, "%s", packer->pointers))
        spur_bare_log(record, packer->values, packer->kinds, packer->pointers);
    else
        spur_bare_log_by(record, packer->values, packer->kinds, format);
}

#ifdef SPUR_DISABLE

#define SPUR_IN_LABELS_

#else

#define SPUR_IN_LABELS_ __attribute__((section("spur_labels")))

/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to parts of declarations. */
#define SPUR_QUOTE_(text) #text
#define SPUR_NUMBERED_(name, number) name SPUR_QUOTE_(number)

/* g++ refuses one section for the statics of both inline and ordinary functions. */
#define SPUR_RECORD_(record, role, level, count, fields, texts)                           \
    __extension__ static const struct {                                                   \
        struct spur_bare_record head;                                                     \
        struct spur_bare_field field[count];                                              \
        char text[sizeof(texts)];                                                         \
    } record __attribute__((section(SPUR_WITH_COUNTER_(SPUR_NUMBERED_, "spur_records.")), \
                            aligned(sizeof(void *)), unused)) = {                         \
        {sizeof(record), role, level, count, 0, __LINE__}, {SPUR_LIST_ fields}, texts}

#define SPUR_FIELD_(field) SPUR_FIELD_OF_ field
#define SPUR_FIELD_OF_(parameters, names, description, bytes, put) SPUR_UNNAMED_ description
#define SPUR_UNNAMED_(name, ...) {__VA_ARGS__},
#define SPUR_NAME_(field) SPUR_NAME_OF_ field
#define SPUR_NAME_OF_(parameters, names, description, bytes, put) "\0" SPUR_FIRST_ description
#define SPUR_LOG_FIELD_(value) \
    {SPUR_SHAPE_SCALAR, sizeof *SPUR_LOG_CALL_(NULL, value) - 1, 0, 0, 0, NULL, NULL},

#define SPUR_DECLARE_(event, name, role, ...)                                                 \
    SPUR_RECORD_(event##_record, role, SPUR_FIRST_(__VA_ARGS__, 0), SPUR_COUNT_(__VA_ARGS__), \
                 (SPUR_EACH_(SPUR_FIELD_, __VA_ARGS__)), name SPUR_EACH_(SPUR_NAME_, __VA_ARGS__))

#define SPUR_WRITE_(record, first, ...)                                                \
    size_t spur_lengths[SPUR_COUNT_(__VA_ARGS__) + 1];                                 \
    struct spur_packer spur_packing = {0, 0, spur_lengths, 0, NULL, NULL, NULL, 0, 0}; \
    first;                                                                             \
    SPUR_EACH_(SPUR_PUT_, __VA_ARGS__)                                                 \
    if (spur_put_reserve(&spur_packing, &record)) {                                    \
        first;                                                                         \
        SPUR_EACH_(SPUR_PUT_, __VA_ARGS__)                                             \
        spur_bare_commit(spur_packing.ring);                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SPUR_EVENT_(event, name, ...)                                                    \
    SPUR_DECLARE_(event, name, SPUR_ROLE_EVENT, __VA_ARGS__);                            \
    static __attribute__((unused)) void event##_emit(                                    \
        SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end __attribute__((unused))){ \
        SPUR_WRITE_(event##_record, (void)0, __VA_ARGS__)} SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_EMIT_(event, ...)     \
    do {                           \
        event##_emit(__VA_ARGS__); \
    } while (0)

#define SPUR_LOG_(level, arguments, ...)                                                  \
    do {                                                                                  \
        SPUR_ALLOW_UNEVALUATED_                                                           \
        SPUR_RECORD_(spur_log_record, SPUR_ROLE_LOG, level, SPUR_COUNT_(__VA_ARGS__),     \
                     (SPUR_EACH_(SPUR_LOG_FIELD_, __VA_ARGS__)),                          \
                     __FILE__ "\0" arguments "\0" SPUR_FIRST_(__VA_ARGS__, 0));           \
        SPUR_CHECK_LOG_(level, __VA_ARGS__);                                              \
        uint64_t spur_values[SPUR_COUNT_(__VA_ARGS__) + !SPUR_COUNT_(__VA_ARGS__)];       \
        struct spur_packer spur_packing = {0, 0, NULL, 0, NULL, NULL, spur_values, 0, 0}; \
        SPUR_EACH_(SPUR_LOG_PUT_, __VA_ARGS__)                                            \
        spur_put_log(&spur_packing, &spur_log_record, SPUR_FIRST_(__VA_ARGS__, 0));       \
        SPUR_RESTORE_WARNINGS_                                                            \
    } while (0)

#define SPUR_SPAN_EVENT_(event, name, ...)                                                       \
    SPUR_DECLARE_(event##_begin, name "_begin", SPUR_ROLE_BEGIN, __VA_ARGS__);                   \
    SPUR_DECLARE_(event##_end, name "_end", SPUR_ROLE_END, SPUR_FIRST_(__VA_ARGS__, 0));         \
    static __attribute__((unused)) struct spur_span event##_open(                                \
        uint64_t spur_substream_id,                                                              \
        SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end __attribute__((unused)))          \
    {                                                                                            \
        struct spur_span spur_begun = {&event##_end_record, spur_substream_id, 1};               \
        SPUR_WRITE_(event##_begin_record, spur_put_number(&spur_packing, &spur_substream_id, 8), \
                    __VA_ARGS__)                                                                 \
        return spur_begun;                                                                       \
    }                                                                                            \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_SPAN_BEGIN_(event, ...) event##_open(__VA_ARGS__)

#define SPUR_STATE_(event, name, rule)                                                           \
    __attribute__((used)) static const struct {                                                  \
        struct spur_bare_record head;                                                            \
        char text[sizeof(name "\0" rule)] __attribute__((aligned(sizeof(void *))));              \
    } SPUR_WITH_COUNTER_(SPUR_UNIQUE_, spur_state_)                                              \
        __attribute__((section("spur_records.rules"), aligned(sizeof(void *)))) = {              \
            {SPUR_RULE_BYTES_(sizeof(name "\0" rule)), SPUR_BARE_STATE_RULE, 0, 0, 0, __LINE__}, \
            name "\0" rule};                                                                     \
    SPUR_ASSERT_(sizeof event##_record, "the event is declared first")
#define SPUR_RULE_BYTES_(text_bytes) ((sizeof(void *) == 8 ? 16 : 12) + ((text_bytes) + 3) / 4 * 4)

/* The buffer is the snapshot. */
#define SPUR_SNAPSHOT_() ((void)0)

SPUR_INLINE_ void spur_end_span(struct spur_span *span)
{
    spur_bare_end_span(span);
}

#endif

#endif
