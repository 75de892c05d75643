/*
 * The machinery behind <spur/tracer.h>. SPUR_EVENT(net, rx, SPUR_INFO, SPUR_U32(size)) comes to:
 *
 *     static const struct spur_site_field spur_net_0_rx_fields[] = {{"size", ...}, {0}};
 *     static const struct spur_site_class spur_net_0_rx_class = {"net:rx", ..., 1, SPUR_INFO};
 *     static struct spur_site spur_net_0_rx_site = {..., &spur_net_0_rx_class};
 *     static void spur_net_0_rx_emit(uint32_t spur_value_of_size, int spur_end)
 *     {
 *         ...
 *         spur_put_number(&spur_packing, &spur_value_of_size, 4);
 *         spur_put_end(&spur_packing, &spur_net_0_rx_site);
 *     }
 *
 * and SPUR_EMIT(net, rx, n) to:
 *
 *     if (spur_module_gate.open && (..._site.was_on || spur_tracer_wants(&..._site)))
 *         spur_net_0_rx_emit(n, 0);
 *
 * Everything is static, and the library gives equal declarations one ID. So no file has to define
 * an event, and two that differ under one name cannot be mistaken for each other. Names are pasted
 * and quoted by the first macro that sees them, because they may be macros themselves (errno,
 * linux). "_0_" keeps (net, rx_done) apart from (net_rx, done). The last argument is there because
 * C11 wants one for every "...". On bare metal, bare-macros.h takes the place of the Linux parts.
 */
#ifndef SPUR_TRACER_MACROS_H
#define SPUR_TRACER_MACROS_H

#if !defined(__linux__) && !defined(SPUR_BARE)
#define SPUR_BARE
#endif

#include "tracer-abi.h"

typedef uint8_t spur_c_U8, spur_c_X8;
typedef uint16_t spur_c_U16, spur_c_X16;
typedef uint32_t spur_c_U32, spur_c_X32;
typedef uint64_t spur_c_U64, spur_c_X64;
typedef int8_t spur_c_I8;
typedef int16_t spur_c_I16;
typedef int32_t spur_c_I32;
typedef int64_t spur_c_I64;
typedef float spur_c_F32;
typedef double spur_c_F64;
typedef const void *spur_c_PTR;

#ifdef __cplusplus
typedef bool spur_c_BOOL;
#define SPUR_ASSERT_ static_assert
#define SPUR_CAST_(type, value) static_cast<type>(value)
#define SPUR_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
extern "C++" {
/* Also takes scoped enumerations, which do not convert by themselves. */
struct spur_label_value {
    int32_t value;
    template <typename T> constexpr spur_label_value(T given) : value(static_cast<int32_t>(given))
    {
    }
};
}
#else
typedef _Bool spur_c_BOOL;
#define SPUR_ASSERT_ _Static_assert
#define SPUR_CAST_(type, value) ((type)(value))
#define SPUR_ADDRESS_(pointer) ((uintptr_t)(pointer))
typedef int32_t spur_label_value;
#endif

SPUR_INLINE_ uint32_t spur_stored_count(const void *data, size_t count)
{
    const size_t too_many = SPUR_TOO_MANY_;
    return SPUR_CAST_(uint32_t, !data ? 0 : count < too_many ? count : too_many);
}

#ifdef SPUR_BARE

#include "bare-macros.h"

#else

#define SPUR_IN_LABELS_

/*
 * A payload is packed both as words and as cells. Offsets in it are constants to an optimising
 * compiler, so only the stores of the form that is used remain.
 */
struct spur_packer {
    uint64_t *words;
    size_t size_bits;
    struct spur_insert *inserts;
    size_t insert_count;
    uint64_t *cells;
    uint64_t layout;
    size_t cell_count;
    size_t cell_bytes; /* of the last, or more than a word if that cannot grow */
    size_t string_count;
    int has_pointers; /* of a log statement */
};

SPUR_INLINE_ void spur_put_cell(struct spur_packer *packer, uint64_t bits, size_t size_bytes)
{
    if (packer->cell_bytes + size_bytes > 8) {
        packer->cells[packer->cell_count++] = 0;
        packer->cell_bytes = 0;
    }
    size_t last = packer->cell_count - 1;
    if (size_bytes == SPUR_CELL_STRING)
        packer->cells[last] = bits;
    else
        spur_pack_bits(&packer->cells[last], packer->cell_bytes * 8, bits, size_bytes * 8);
    packer->cell_bytes += size_bytes;
    uint64_t kind = size_bytes;
    packer->layout += kind << last % SPUR_MOST_CELLS * SPUR_CELL_BITS;
}

SPUR_INLINE_ uint64_t spur_put_word(struct spur_packer *packer, const void *number,
                                    size_t size_bytes)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, number, size_bytes);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    bits >>= 64 - size_bytes * 8;
#endif
    packer->size_bits = spur_pack_bits(packer->words, packer->size_bits, bits, size_bytes * 8);
    return bits;
}

SPUR_INLINE_ void spur_put_number(struct spur_packer *packer, const void *number, size_t size_bytes)
{
    spur_put_cell(packer, spur_put_word(packer, number, size_bytes), size_bytes);
}

SPUR_INLINE_ void spur_put_insert(struct spur_packer *packer, const void *data, size_t size_bytes)
{
    struct spur_insert insert = {data, size_bytes, packer->size_bits / 8};
    packer->inserts[packer->insert_count++] = insert;
}

SPUR_INLINE_ void spur_put_measured(struct spur_packer *packer, const char *text, size_t size_bytes)
{
    spur_put_insert(packer, text, size_bytes);
    packer->size_bits += 8;
}

SPUR_INLINE_ void spur_put_string(struct spur_packer *packer, const char *string)
{
    const char *text = string ? string : "(null)";
    spur_put_cell(packer, SPUR_ADDRESS_(string), SPUR_CELL_STRING);
    spur_put_measured(packer, text, __builtin_strlen(text));
    packer->string_count++;
}

SPUR_INLINE_ void spur_put_counted(struct spur_packer *packer, const void *data, size_t count,
                                   size_t element_bytes)
{
    uint32_t stored = spur_stored_count(data, count);
    spur_put_number(packer, &stored, sizeof stored);
    spur_put_insert(packer, data, stored * element_bytes);
}

/* A log statement's pointer to char is most likely a string. The library knows by the format. */
SPUR_INLINE_ void spur_put_log_value(struct spur_packer *packer, const void *number,
                                     size_t size_bytes, int is_pointer, int is_text)
{
    spur_put_cell(packer, spur_put_word(packer, number, size_bytes),
                  is_text ? SPUR_CAST_(size_t, SPUR_CELL_STRING) : size_bytes);
    packer->string_count += is_text != 0;
    packer->has_pointers |= is_pointer && !is_text;
}

SPUR_INLINE_ int spur_takes_cells(const struct spur_packer *packer)
{
    return packer->string_count && packer->insert_count <= packer->string_count &&
           packer->cell_count <= SPUR_MOST_CELLS;
}

SPUR_INLINE_ int spur_is_short(const struct spur_packer *packer)
{
    return !packer->insert_count &&
           packer->size_bits / 64 + (packer->size_bits % 64 != 0) <= SPUR_FEWEST_WORDS;
}

SPUR_INLINE_ void spur_put_end(const struct spur_packer *packer, struct spur_site *site)
{
    size_t size_bytes = packer->size_bits / 8;
    if (packer->has_pointers)
        spur_tracer_log(site, packer->words, size_bytes);
    else if (spur_takes_cells(packer))
        spur_tracer_emit_cells(site, packer->cells, packer->layout);
    else if (spur_is_short(packer))
        spur_tracer_emit_short(site, packer->words[0], packer->words[1], size_bytes);
    else if (packer->insert_count)
        spur_tracer_emit_inserts(site, packer->words, size_bytes, packer->inserts,
                                 packer->insert_count);
    else
        spur_tracer_emit(site, packer->words, size_bytes);
}

SPUR_INLINE_ uint32_t spur_put_begin(const struct spur_packer *packer, struct spur_site *site)
{
    size_t size_bytes = packer->size_bits / 8;
    if (spur_takes_cells(packer))
        return spur_tracer_begin_cells(site, packer->cells, packer->layout);
    if (spur_is_short(packer))
        return spur_tracer_begin_short(site, packer->words[0], packer->words[1], size_bytes);
    return spur_tracer_begin_span(site, packer->words, size_bytes,
                                  packer->insert_count ? packer->inserts : NULL,
                                  packer->insert_count);
}

#endif

#ifdef __cplusplus
#include "tracer-cplusplus.h"
#else
typedef const char *spur_string_value;
typedef float _Complex spur_complex_F32;
typedef double _Complex spur_complex_F64;
#define spur_put_string_value spur_put_string
#endif

SPUR_INLINE_ struct spur_span spur_no_span(void)
{
    struct spur_span span = {NULL, 0, 0};
    return span;
}

static inline SPUR_UNHOOKED_ __attribute__((format(printf, 1, 2), unused)) void
spur_check_format(const char *format, ...)
{
    (void)format;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to parts of declarations and sums. */
/*
 * A field is a tuple: (parameters), (their names), (description), bytes in the words, the call that
 * packs it.
 */
#define SPUR_NUMBER_(kind, value, name) \
    SPUR_MEANT_(SPUR_SCALAR_##kind, spur_c_##kind, value, name, SPUR_MEANS_PLAIN, 0)
#define SPUR_MEANT_(scalar, type, value, name, meaning, fraction_bits)                       \
    ((type value), (value),                                                                  \
     (name, SPUR_SHAPE_SCALAR, scalar, meaning, fraction_bits, 0, NULL, NULL), sizeof(type), \
     spur_put_number(&spur_packing, &(value), sizeof(value)))
#define SPUR_COUNTED_(shape, scalar, element, element_bytes, value, count, name) \
    ((const element *value, size_t count), (value, count),                       \
     (name, shape, scalar, 0, 0, 0, NULL, NULL), 4,                              \
     spur_put_counted(&spur_packing, value, count, element_bytes))

/* Does not compile unless a fixed-point number is an integer with room for its fraction. */
#define SPUR_FRACTION_(scalar, type, bits)                                                    \
    SPUR_CAST_(uint8_t, (bits) + 0 * sizeof(char[(scalar) < SPUR_SCALAR_F32 && (bits) >= 1 && \
                                                         (bits) <= 8 * sizeof(type)           \
                                                     ? 1                                      \
                                                     : -1]))

#define SPUR_LIST_(...) __VA_ARGS__
#define SPUR_PARAMETERS_(field) SPUR_PARAMETERS_OF_ field
#define SPUR_ARGUMENTS_(field) SPUR_ARGUMENTS_OF_ field
#define SPUR_DESCRIPTION_(field) SPUR_DESCRIPTION_OF_ field
#define SPUR_AND_NUMBER_(field) SPUR_AND_NUMBER_OF_ field
#define SPUR_ADD_BYTES_(field) SPUR_ADD_BYTES_OF_ field
#define SPUR_PUT_(field) SPUR_PUT_OF_ field
#define SPUR_PARAMETERS_OF_(parameters, names, description, bytes, put) SPUR_LIST_ parameters,
#define SPUR_ARGUMENTS_OF_(parameters, names, description, bytes, put) SPUR_LIST_ names,
#define SPUR_DESCRIPTION_OF_(parameters, names, description, bytes, put) {SPUR_LIST_ description},
#define SPUR_AND_NUMBER_OF_(parameters, names, description, bytes, put) \
    &&SPUR_IS_NUMBER_ description
#define SPUR_IS_NUMBER_(name, shape, ...) (shape) < SPUR_SHAPE_STRING
#define SPUR_ADD_BYTES_OF_(parameters, names, description, bytes, put) +bytes
#define SPUR_PUT_OF_(parameters, names, description, bytes, put) put;

/*
 * A log statement's value is packed by the function for its promoted type. That function returns a
 * pointer to an array whose size tells the scalar, so that sizeof gives it as a constant.
 */
#define SPUR_LOG_TYPE_(suffix, type, stored, scalar) SPUR_LOG_KIND_(suffix, type, stored, scalar, 0)
#define SPUR_LOG_KIND_(suffix, type, stored, scalar, is_text)                                     \
    SPUR_INLINE_ char(                                                                            \
        *SPUR_LOG_NAME_(suffix)(struct spur_packer * packer, type value))[(scalar) + 1]           \
    {                                                                                             \
        stored number = SPUR_CAST_(stored, value);                                                \
        spur_put_log_value(packer, &number, sizeof number, (scalar) == SPUR_SCALAR_PTR, is_text); \
        return NULL;                                                                              \
    }

#ifdef __cplusplus
#define SPUR_LOG_NAME_(suffix) spur_log_value
#define SPUR_LOG_CALL_(packer, value) spur_log_value(packer, value)
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuseless-cast"
#endif
extern "C++" {
#else
#define SPUR_LOG_NAME_(suffix) spur_log_##suffix
/* clang-format off */
#define SPUR_LOG_CALL_(packer, value)                                                   \
    _Generic(0 ? 0 : (value), int: spur_log_int, unsigned: spur_log_unsigned,           \
             long: spur_log_long, unsigned long: spur_log_unsigned_long,                \
             long long: spur_log_long_long,                                             \
             unsigned long long: spur_log_unsigned_long_long, float: spur_log_float,    \
             double: spur_log_double, long double: spur_log_long_double,                \
             char *: spur_log_text, const char *: spur_log_text,                        \
             default: spur_log_pointer)(packer, value)
/* clang-format on */
#endif
SPUR_LOG_TYPE_(int, int, int32_t, SPUR_SCALAR_I32)
SPUR_LOG_TYPE_(unsigned, unsigned, uint32_t, SPUR_SCALAR_U32)
/* There a uint32_t is often an unsigned long, and bytes are dear. */
#if defined(SPUR_BARE) && __SIZEOF_LONG__ == 4
SPUR_LOG_TYPE_(long, long, int32_t, SPUR_SCALAR_I32)
SPUR_LOG_TYPE_(unsigned_long, unsigned long, uint32_t, SPUR_SCALAR_U32)
#else
SPUR_LOG_TYPE_(long, long, int64_t, SPUR_SCALAR_I64)
SPUR_LOG_TYPE_(unsigned_long, unsigned long, uint64_t, SPUR_SCALAR_U64)
#endif
SPUR_LOG_TYPE_(long_long, long long, int64_t, SPUR_SCALAR_I64)
SPUR_LOG_TYPE_(unsigned_long_long, unsigned long long, uint64_t, SPUR_SCALAR_U64)
SPUR_LOG_TYPE_(float, float, float, SPUR_SCALAR_F32)
SPUR_LOG_TYPE_(double, double, double, SPUR_SCALAR_F64)
SPUR_LOG_TYPE_(long_double, long double, double, SPUR_SCALAR_F64)
SPUR_LOG_TYPE_(pointer, const volatile void *, const volatile void *, SPUR_SCALAR_PTR)
SPUR_LOG_KIND_(text, const char *, const char *, SPUR_SCALAR_PTR, 1)
#ifdef __cplusplus
/* It would suit both of those. */
SPUR_LOG_TYPE_(null, decltype(nullptr), const void *, SPUR_SCALAR_PTR)
}
#pragma GCC diagnostic pop
#endif

#define SPUR_LOG_DESCRIPTION_(value) \
    {NULL, SPUR_SHAPE_SCALAR, sizeof *SPUR_LOG_CALL_(NULL, value) - 1, 0, 0, 0, NULL, NULL},
#define SPUR_LOG_PUT_(value) SPUR_LOG_CALL_(&spur_packing, value);
/* NOLINTEND(bugprone-macro-parentheses) */

/* Both take the level and then the fields, or the format and then the values. */
#define SPUR_FIRST_(first, ...) first
#define SPUR_COUNT_(...) \
    SPUR_PICK_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)
#define SPUR_PICK_(level, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count

/* Applies a macro to each field that follows the level. */
#define SPUR_EACH_(apply, ...) SPUR_EACH_OF_(SPUR_COUNT_(__VA_ARGS__), apply, __VA_ARGS__)
#define SPUR_EACH_OF_(count, ...) SPUR_EACH_PASTE_(count, __VA_ARGS__, 0)
#define SPUR_EACH_PASTE_(count, apply, level, ...) SPUR_EACH_##count##_(apply, __VA_ARGS__)
#define SPUR_EACH_0_(apply, end)
#define SPUR_EACH_1_(apply, field, end) apply(field)
#define SPUR_EACH_2_(apply, field, ...) apply(field) SPUR_EACH_1_(apply, __VA_ARGS__)
#define SPUR_EACH_3_(apply, field, ...) apply(field) SPUR_EACH_2_(apply, __VA_ARGS__)
#define SPUR_EACH_4_(apply, field, ...) apply(field) SPUR_EACH_3_(apply, __VA_ARGS__)
#define SPUR_EACH_5_(apply, field, ...) apply(field) SPUR_EACH_4_(apply, __VA_ARGS__)
#define SPUR_EACH_6_(apply, field, ...) apply(field) SPUR_EACH_5_(apply, __VA_ARGS__)
#define SPUR_EACH_7_(apply, field, ...) apply(field) SPUR_EACH_6_(apply, __VA_ARGS__)
#define SPUR_EACH_8_(apply, field, ...) apply(field) SPUR_EACH_7_(apply, __VA_ARGS__)
#define SPUR_EACH_9_(apply, field, ...) apply(field) SPUR_EACH_8_(apply, __VA_ARGS__)
#define SPUR_EACH_10_(apply, field, ...) apply(field) SPUR_EACH_9_(apply, __VA_ARGS__)
#define SPUR_EACH_11_(apply, field, ...) apply(field) SPUR_EACH_10_(apply, __VA_ARGS__)
#define SPUR_EACH_12_(apply, field, ...) apply(field) SPUR_EACH_11_(apply, __VA_ARGS__)
#define SPUR_EACH_13_(apply, field, ...) apply(field) SPUR_EACH_12_(apply, __VA_ARGS__)
#define SPUR_EACH_14_(apply, field, ...) apply(field) SPUR_EACH_13_(apply, __VA_ARGS__)
#define SPUR_EACH_15_(apply, field, ...) apply(field) SPUR_EACH_14_(apply, __VA_ARGS__)
#define SPUR_EACH_16_(apply, field, ...) apply(field) SPUR_EACH_15_(apply, __VA_ARGS__)

#define SPUR_CHECK_LEVEL_(...)                                          \
    SPUR_ASSERT_(SPUR_CAST_(unsigned, SPUR_FIRST_(__VA_ARGS__, 0)) < 8, \
                 "an event's level is one of SPUR_EMERGENCY to SPUR_DEBUG")

#define SPUR_PASTE_(a, b) a##b
#define SPUR_UNIQUE_(prefix, number) SPUR_PASTE_(prefix, number)

#define SPUR_CHECK_LOG_(level, ...) \
    SPUR_CHECK_LEVEL_(level);       \
    if (0)                          \
    spur_check_format("" __VA_ARGS__)

/* Clang would warn that a value's side effects do not happen where only its type is taken. */
#ifdef __clang__
#define SPUR_ALLOW_UNEVALUATED_      \
    _Pragma("clang diagnostic push") \
        _Pragma("clang diagnostic ignored \"-Wunevaluated-expression\"")
#define SPUR_RESTORE_WARNINGS_ _Pragma("clang diagnostic pop")
#else
#define SPUR_ALLOW_UNEVALUATED_
#define SPUR_RESTORE_WARNINGS_
#endif

#ifndef SPUR_DISABLE
#define SPUR_SPAN_(event, ...)                                    \
    struct spur_span SPUR_WITH_COUNTER_(SPUR_UNIQUE_, spur_span_) \
        __attribute__((cleanup(spur_end_span), unused)) = SPUR_SPAN_BEGIN_(event, 0, __VA_ARGS__)
#endif

#ifdef SPUR_DISABLE

#define SPUR_EVENT_(event, name, ...)                                                     \
    typedef void (*event##_emit)(SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end); \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_EMIT_(event, ...)                           \
    do {                                                 \
        if (0)                                           \
            SPUR_CAST_(event##_emit, NULL)(__VA_ARGS__); \
    } while (0)

#define SPUR_LOG_(level, arguments, ...)     \
    do {                                     \
        SPUR_CHECK_LOG_(level, __VA_ARGS__); \
    } while (0)

#define SPUR_SPAN_EVENT_(event, name, ...)                                                   \
    typedef struct spur_span (*event##_open)(                                                \
        uint64_t spur_substream_id, SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end); \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_SPAN_BEGIN_(event, ...) \
    (0 ? SPUR_CAST_(event##_open, NULL)(__VA_ARGS__) : spur_no_span())
#define SPUR_SPAN_(event, ...) (void)SPUR_SPAN_BEGIN_(event, 0, __VA_ARGS__)
#define SPUR_STATE_(event, name, rule) SPUR_ASSERT_(sizeof("" rule), "")
#define SPUR_SNAPSHOT_() ((void)0)

SPUR_INLINE_ void spur_end_span(struct spur_span *span)
{
    (void)span;
}

#elif !defined(SPUR_BARE)

/* A stated alignment keeps the compiler from choosing a larger one, and so from leaving gaps. */
#define SPUR_IN_SECTION_(name, alignment) __attribute__((section(name), aligned(alignment), used))
#define SPUR_IN_SITES_ SPUR_IN_SECTION_("spur_sites", 8)
#define SPUR_HIDDEN_ __attribute__((visibility("hidden")))

#ifdef __cplusplus
extern "C" {
inline struct spur_gate spur_module_gate SPUR_HIDDEN_;
#else
extern struct spur_gate spur_module_gate SPUR_HIDDEN_;
struct spur_gate spur_module_gate __attribute__((common));
#endif

/* The linker defines these for each module that has such a section. */
extern struct spur_site __start_spur_sites[] __attribute__((weak)) SPUR_HIDDEN_;
extern struct spur_site __stop_spur_sites[] __attribute__((weak)) SPUR_HIDDEN_;
extern struct spur_site_state __start_spur_states[] __attribute__((weak)) SPUR_HIDDEN_;
extern struct spur_site_state __stop_spur_states[] __attribute__((weak)) SPUR_HIDDEN_;

static SPUR_UNHOOKED_ void spur_register_module(void)
{
    spur_tracer_register(&spur_module_gate, __start_spur_sites, __stop_spur_sites,
                         __start_spur_states, __stop_spur_states);
}

/* A constructor of priority 100, before all that are open to programs, so that theirs can emit. */
static void (*spur_module_constructor)(void)
    __attribute__((used, section(".init_array.00100"))) = spur_register_module;

#ifdef __cplusplus
}

/* g++ cannot put a static of a template or an inline function into a section. */
extern "C++" {
template <typename Place> struct spur_announcer {
    static inline const bool done =
        (spur_tracer_register(&spur_module_gate, Place::site(), Place::site() + 1, NULL, NULL),
         true);
};
}
#define SPUR_LOG_SITE_                                                        \
    static struct spur_site spur_log_site = {0, 0, 0, 0, 0, &spur_log_class}; \
    struct spur_log_place {                                                   \
        static SPUR_UNHOOKED_ struct spur_site *site()                        \
        {                                                                     \
            return &spur_log_site;                                            \
        }                                                                     \
    };                                                                        \
    (void)&spur_announcer<spur_log_place>::done
#else
#define SPUR_LOG_SITE_ \
    static struct spur_site spur_log_site SPUR_IN_SITES_ = {0, 0, 0, 0, 0, &spur_log_class}
#endif

#define SPUR_GATE_IS_OPEN_() \
    __builtin_expect(__atomic_load_n(&spur_module_gate.open, __ATOMIC_RELAXED) != 0, 0)
#define SPUR_IS_WANTED_(site)                                                                    \
    (__builtin_expect(spur_was_on(&(site)), 1) ||                                                \
     (__builtin_expect(__atomic_load_n(&(site).shortcut, __ATOMIC_RELAXED) != spur_watch_read(), \
                       0) &&                                                                     \
      spur_tracer_wants(&(site))))
#define SPUR_IS_ON_(site) (SPUR_GATE_IS_OPEN_() && SPUR_IS_WANTED_(site))

#define SPUR_DECLARE_(event, name, role, ...)                                                     \
    static const struct spur_site_field event##_fields[] = {                                      \
        SPUR_EACH_(SPUR_DESCRIPTION_, __VA_ARGS__){NULL, 0, 0, 0, 0, 0, NULL, NULL}};             \
    static const struct spur_site_class event##_class = {                                         \
        name, event##_fields, SPUR_COUNT_(__VA_ARGS__), SPUR_FIRST_(__VA_ARGS__, 0), role, NULL}; \
    static struct spur_site event##_site SPUR_IN_SITES_ = {0, 0, 0, 0, 0, &event##_class}

#define SPUR_PACKING_(bytes, field_count)                                         \
    uint64_t spur_words[((bytes) + 7) / 8 + ((bytes) < 1) + ((bytes) < 9)] = {0}; \
    struct spur_insert spur_inserts[(field_count) + 1];                           \
    uint64_t spur_cells[(field_count) + 1];                                       \
    struct spur_packer spur_packing = {spur_words, 0, spur_inserts, 0, spur_cells, 0, 0, 8, 0, 0}

/*
 * A payload that fits registers is packed where it is emitted. Any other is packed in a function of
 * its own, which keeps its arrays out of the caller's frame.
 */
#define SPUR_IS_SHORT_(bytes, ...)                                            \
    (SPUR_IS_OPTIMISED_ && (bytes)SPUR_EACH_(SPUR_ADD_BYTES_, __VA_ARGS__) <= \
                               16 SPUR_EACH_(SPUR_AND_NUMBER_, __VA_ARGS__))
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define SPUR_IS_OPTIMISED_ 1
#else
#define SPUR_IS_OPTIMISED_ 0
#endif
#define SPUR_APART_ static SPUR_UNHOOKED_ __attribute__((noinline, unused))

/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to statements. */
#define SPUR_PACK_EVENT_(event, ...)                                                     \
    SPUR_PACKING_(0 SPUR_EACH_(SPUR_ADD_BYTES_, __VA_ARGS__), SPUR_COUNT_(__VA_ARGS__)); \
    SPUR_EACH_(SPUR_PUT_, __VA_ARGS__)                                                   \
    spur_put_end(&spur_packing, &event##_site)

#define SPUR_PACK_BEGIN_(event, ...)                                                     \
    SPUR_PACKING_(8 SPUR_EACH_(SPUR_ADD_BYTES_, __VA_ARGS__), SPUR_COUNT_(__VA_ARGS__)); \
    spur_put_number(&spur_packing, &spur_substream_id, 8);                               \
    SPUR_EACH_(SPUR_PUT_, __VA_ARGS__)                                                   \
    spur_ticket = spur_put_begin(&spur_packing, &event##_begin_site)
/* NOLINTEND(bugprone-macro-parentheses) */

#define SPUR_EVENT_(event, name, ...)                                                      \
    SPUR_DECLARE_(event, name, SPUR_ROLE_EVENT, __VA_ARGS__);                              \
    SPUR_APART_ void event##_apart(SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end  \
                                   __attribute__((unused)))                                \
    {                                                                                      \
        SPUR_PACK_EVENT_(event, __VA_ARGS__);                                              \
    }                                                                                      \
    SPUR_INLINE_ void event##_emit(SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end) \
    {                                                                                      \
        if (SPUR_IS_SHORT_(0, __VA_ARGS__)) {                                              \
            SPUR_PACK_EVENT_(event, __VA_ARGS__);                                          \
        } else {                                                                           \
            event##_apart(SPUR_EACH_(SPUR_ARGUMENTS_, __VA_ARGS__) spur_end);              \
        }                                                                                  \
    }                                                                                      \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_EMIT_(event, ...)         \
    do {                               \
        if (SPUR_IS_ON_(event##_site)) \
            event##_emit(__VA_ARGS__); \
    } while (0)

#define SPUR_LOG_(level, arguments, ...)                                                      \
    do {                                                                                      \
        SPUR_ALLOW_UNEVALUATED_                                                               \
        static const struct spur_site_field spur_log_fields[] = {                             \
            SPUR_EACH_(SPUR_LOG_DESCRIPTION_, __VA_ARGS__){NULL, 0, 0, 0, 0, 0, NULL, NULL}}; \
        static const struct spur_site_source spur_log_source = {                              \
            SPUR_FIRST_(__VA_ARGS__, 0), arguments, __FILE__, __func__, __LINE__};            \
        static const struct spur_site_class spur_log_class = {                                \
            NULL,  spur_log_fields, SPUR_COUNT_(__VA_ARGS__),                                 \
            level, SPUR_ROLE_LOG,   &spur_log_source};                                        \
        SPUR_LOG_SITE_;                                                                       \
        SPUR_CHECK_LOG_(level, __VA_ARGS__);                                                  \
        if (SPUR_IS_ON_(spur_log_site)) {                                                     \
            SPUR_PACKING_(8 * SPUR_COUNT_(__VA_ARGS__), SPUR_COUNT_(__VA_ARGS__));            \
            SPUR_EACH_(SPUR_LOG_PUT_, __VA_ARGS__)                                            \
            spur_put_end(&spur_packing, &spur_log_site);                                      \
        }                                                                                     \
        SPUR_RESTORE_WARNINGS_                                                                \
    } while (0)

#define SPUR_SPAN_EVENT_(event, name, ...)                                                    \
    SPUR_DECLARE_(event##_begin, name "_begin", SPUR_ROLE_BEGIN, __VA_ARGS__);                \
    SPUR_DECLARE_(event##_end, name "_end", SPUR_ROLE_END, SPUR_FIRST_(__VA_ARGS__, 0));      \
    SPUR_APART_ uint32_t event##_apart(uint64_t spur_substream_id,                            \
                                       SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end \
                                       __attribute__((unused)))                               \
    {                                                                                         \
        uint32_t spur_ticket;                                                                 \
        SPUR_PACK_BEGIN_(event, __VA_ARGS__);                                                 \
        return spur_ticket;                                                                   \
    }                                                                                         \
    SPUR_INLINE_ struct spur_span event##_open(                                               \
        uint64_t spur_substream_id, SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end)   \
    {                                                                                         \
        uint32_t spur_ticket;                                                                 \
        if (SPUR_IS_SHORT_(8, __VA_ARGS__)) {                                                 \
            SPUR_PACK_BEGIN_(event, __VA_ARGS__);                                             \
        } else {                                                                              \
            spur_ticket = event##_apart(spur_substream_id,                                    \
                                        SPUR_EACH_(SPUR_ARGUMENTS_, __VA_ARGS__) spur_end);   \
        }                                                                                     \
        struct spur_span spur_begun = {&event##_end_site, spur_substream_id, spur_ticket};    \
        return spur_begun;                                                                    \
    }                                                                                         \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_SPAN_BEGIN_(event, ...) \
    (SPUR_IS_ON_(event##_begin_site) ? event##_open(__VA_ARGS__) : spur_no_span())

#define SPUR_STATE_(event, name, rule)                                               \
    static struct spur_site_state SPUR_WITH_COUNTER_(SPUR_UNIQUE_, spur_state_)      \
        SPUR_IN_SECTION_("spur_states", sizeof(void *)) = {name, "" rule, __LINE__}; \
    SPUR_ASSERT_(sizeof event##_class, "the event is declared first")

#define SPUR_SNAPSHOT_() (SPUR_GATE_IS_OPEN_() ? spur_tracer_snapshot() : (void)0)

static inline SPUR_UNHOOKED_ __attribute__((unused)) void spur_end_span(struct spur_span *span)
{
    if (__builtin_expect(span->sessions != 0, 0))
        spur_tracer_end_span(span->end, span->substream_id, span->sessions);
    span->sessions = 0;
}

#endif

/* Clang warns that the counter is an extension. */
#ifdef __has_warning
#if __has_warning("-Wc2y-extensions")
#define SPUR_WITH_COUNTER_(join, prefix)                                                      \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"") \
        join(prefix, SPUR_COUNTER_) SPUR_RESTORE_WARNINGS_
#endif
#endif
#ifndef SPUR_WITH_COUNTER_
#define SPUR_WITH_COUNTER_(join, prefix) join(prefix, SPUR_COUNTER_)
#endif

/*
 * Those pragmas come too late inside another macro's argument, but Clang 23 also spares a system
 * header's macros. This is last, since it would silence useful warnings about any macro after it.
 */
#if defined(__clang__) && __INCLUDE_LEVEL__
#pragma clang system_header
#endif
#define SPUR_COUNTER_ __COUNTER__

#endif
