/*
 * Instrumenting a program, from C11 or C++17, with GCC or Clang.
 *
 *     SPUR_EVENT(shop, request, SPUR_INFO, SPUR_U64(id), SPUR_STR(path));
 *
 *     void serve(uint64_t id, const char *path)
 *     {
 *         SPUR_EMIT(shop, request, id, path);
 *     }
 *
 * Link with spur-tracer, and record with "spur record -- ./app" or "SPUR_OUTPUT=DIR ./app".
 * -DSPUR_DISABLE leaves no code and needs no library, while calls are still checked.
 * Names that end with an underscore or are in lower case are not for programs to use.
 */
#ifndef SPUR_TRACER_H
#define SPUR_TRACER_H

#include "tracer-abi.h"

/* The severities of syslog. */
enum spur_level {
    SPUR_EMERGENCY,
    SPUR_ALERT,
    SPUR_CRITICAL,
    SPUR_ERROR,
    SPUR_WARNING,
    SPUR_NOTICE,
    SPUR_INFO,
    SPUR_DEBUG
};

/*
 * SPUR_EVENT(provider, name, level, field...) declares the event "provider:name", with up to 16
 * fields. It goes outside any function or class, in a header or a source file.
 */
#define SPUR_EVENT(provider, name, ...) \
    SPUR_EVENT_(spur_##provider##_0_##name, #provider ":" #name, __VA_ARGS__)

/*
 * SPUR_EMIT(provider, name, value...) records the event if it is on, and only then evaluates the
 * values. It is safe from any thread and in signal handlers, and keeps errno. Memory that a value
 * points to is copied before it returns, and must not change meanwhile.
 */
#define SPUR_EMIT(provider, ...) SPUR_EMIT_(spur_##provider##_0_##__VA_ARGS__, 0)

/* SPUR_LABELS(set, constant...) lets SPUR_ENUM show those constants by their names. */
#define SPUR_LABELS(set, ...)                                                    \
    static const char spur_names_##set[] __attribute__((unused)) = #__VA_ARGS__; \
    static const spur_label_value spur_values_##set[] __attribute__((unused)) = {__VA_ARGS__}

/* Fields that take one number. SPUR_X* are unsigned, and shown in hexadecimal. */
#define SPUR_U8(name) SPUR_NUMBER_(U8, spur_value_of_##name, #name)
#define SPUR_U16(name) SPUR_NUMBER_(U16, spur_value_of_##name, #name)
#define SPUR_U32(name) SPUR_NUMBER_(U32, spur_value_of_##name, #name)
#define SPUR_U64(name) SPUR_NUMBER_(U64, spur_value_of_##name, #name)
#define SPUR_I8(name) SPUR_NUMBER_(I8, spur_value_of_##name, #name)
#define SPUR_I16(name) SPUR_NUMBER_(I16, spur_value_of_##name, #name)
#define SPUR_I32(name) SPUR_NUMBER_(I32, spur_value_of_##name, #name)
#define SPUR_I64(name) SPUR_NUMBER_(I64, spur_value_of_##name, #name)
#define SPUR_X8(name) SPUR_NUMBER_(X8, spur_value_of_##name, #name)
#define SPUR_X16(name) SPUR_NUMBER_(X16, spur_value_of_##name, #name)
#define SPUR_X32(name) SPUR_NUMBER_(X32, spur_value_of_##name, #name)
#define SPUR_X64(name) SPUR_NUMBER_(X64, spur_value_of_##name, #name)
#define SPUR_F32(name) SPUR_NUMBER_(F32, spur_value_of_##name, #name)
#define SPUR_F64(name) SPUR_NUMBER_(F64, spur_value_of_##name, #name)
#define SPUR_BOOL(name) SPUR_NUMBER_(BOOL, spur_value_of_##name, #name)

/* An address. What it points to is not read. */
#define SPUR_PTR(name) SPUR_NUMBER_(PTR, spur_value_of_##name, #name)

/* A signed 32-bit number, with the labels of a SPUR_LABELS set. */
#define SPUR_ENUM(set, name)                                                                   \
    ((spur_label_value spur_value_of_##name),                                                  \
     (#name, SPUR_SHAPE_ENUM, SPUR_SCALAR_I32, sizeof spur_values_##set / 4, spur_names_##set, \
      spur_values_##set),                                                                      \
     4, spur_put_number(&spur_packing, &spur_value_of_##name, 4))

/* A C string. NULL is recorded as "(null)". */
#define SPUR_STR(name)                                             \
    ((const char *spur_value_of_##name),                           \
     (#name, SPUR_SHAPE_STRING, SPUR_SCALAR_U8, 0, NULL, NULL), 0, \
     spur_put_string(&spur_packing, spur_value_of_##name))

/* A pointer to count elements. The kind is one of the numbers above without SPUR_, such as F32. */
#define SPUR_ARRAY(kind, name, count)                                     \
    ((const spur_c_##kind *spur_value_of_##name),                         \
     (#name, SPUR_SHAPE_ARRAY, SPUR_SCALAR_##kind, count, NULL, NULL), 0, \
     spur_put_insert(&spur_packing, spur_value_of_##name, sizeof(spur_c_##kind[count])))

/* Fields that take two values: a pointer, and a count of elements or bytes. NULL is empty. */
#define SPUR_SEQUENCE(kind, name)                                                                \
    SPUR_COUNTED_(SPUR_SHAPE_SEQUENCE, SPUR_SCALAR_##kind, spur_c_##kind, sizeof(spur_c_##kind), \
                  spur_value_of_##name, spur_count_of_##name, #name)
#define SPUR_TEXT(name)                                                           \
    SPUR_COUNTED_(SPUR_SHAPE_TEXT, SPUR_SCALAR_U8, char, 1, spur_value_of_##name, \
                  spur_count_of_##name, #name)
#define SPUR_BYTES(name)                                                           \
    SPUR_COUNTED_(SPUR_SHAPE_BYTES, SPUR_SCALAR_X8, void, 1, spur_value_of_##name, \
                  spur_count_of_##name, #name)

/*
 * The rest is machinery. SPUR_EVENT(net, rx, SPUR_INFO, SPUR_U32(size)) comes to:
 *
 *     static const struct spur_site_field spur_net_0_rx_fields[] = {{"size", ...}, {0}};
 *     static const struct spur_site_class spur_net_0_rx_class = {"net:rx", ..., 1, SPUR_INFO};
 *     static struct spur_site spur_net_0_rx_site = {0, 0, &spur_net_0_rx_class};
 *     static void spur_net_0_rx_emit(uint32_t spur_value_of_size, int spur_end)
 *     {
 *         ...
 *         spur_put_number(&spur_packing, &spur_value_of_size, 4);
 *         spur_put_end(&spur_packing, &spur_net_0_rx_site);
 *     }
 *
 * and SPUR_EMIT(net, rx, n) to:
 *
 *     if (spur_net_0_rx_site.sessions)
 *         spur_net_0_rx_emit(n, 0);
 *
 * Everything is static, and the library gives equal declarations one ID. So no file has to define
 * an event, and two that differ under one name cannot be mistaken for each other. Names are pasted
 * and quoted by the first macro that sees them, because they may be macros themselves (errno,
 * linux). "_0_" keeps (net, rx_done) apart from (net_rx, done). The last argument is there because
 * C11 wants one for every "...".
 */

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
typedef int32_t spur_label_value;
#endif

/* Offsets in it are constants to an optimising compiler, so only the stores of words remain. */
struct spur_packer {
    uint64_t *words;
    size_t size_bits;
    struct spur_insert *inserts;
    size_t insert_count;
};

SPUR_INLINE_ void spur_put_number(struct spur_packer *packer, const void *number, size_t size_bytes)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, number, size_bytes);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    bits >>= 64 - size_bytes * 8;
#endif
    packer->size_bits = spur_pack_bits(packer->words, packer->size_bits, bits, size_bytes * 8);
}

SPUR_INLINE_ void spur_put_insert(struct spur_packer *packer, const void *data, size_t size_bytes)
{
    struct spur_insert insert = {data, size_bytes, packer->size_bits / 8};
    packer->inserts[packer->insert_count++] = insert;
}

SPUR_INLINE_ void spur_put_string(struct spur_packer *packer, const char *string)
{
    const char *text = string ? string : "(null)";
    spur_put_insert(packer, text, __builtin_strlen(text) + 1);
}

SPUR_INLINE_ void spur_put_counted(struct spur_packer *packer, const void *data, size_t count,
                                   size_t element_bytes)
{
    /* No packet holds this many, and sizes below it cannot overflow when they are added up. */
    const size_t too_many = 1 << 24;
    uint32_t stored = SPUR_CAST_(uint32_t, !data ? 0 : count < too_many ? count : too_many);
    spur_put_number(packer, &stored, sizeof stored);
    spur_put_insert(packer, data, stored * element_bytes);
}

SPUR_INLINE_ void spur_put_end(const struct spur_packer *packer, struct spur_site *site)
{
    if (packer->insert_count)
        spur_tracer_emit_inserts(site, packer->words, packer->size_bits / 8, packer->inserts,
                                 packer->insert_count);
    else
        spur_tracer_emit(site, packer->words, packer->size_bits / 8);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to parts of declarations and sums. */
/* A field is a tuple: (parameters), (description), bytes in the words, the call that packs it. */
#define SPUR_NUMBER_(kind, value, name)                                                   \
    ((spur_c_##kind value), (name, SPUR_SHAPE_SCALAR, SPUR_SCALAR_##kind, 0, NULL, NULL), \
     sizeof(spur_c_##kind), spur_put_number(&spur_packing, &(value), sizeof(value)))
#define SPUR_COUNTED_(shape, scalar, element, element_bytes, value, count, name)    \
    ((const element *value, size_t count), (name, shape, scalar, 0, NULL, NULL), 4, \
     spur_put_counted(&spur_packing, value, count, element_bytes))

#define SPUR_LIST_(...) __VA_ARGS__
#define SPUR_PARAMETERS_(parameters, description, bytes, put) SPUR_LIST_ parameters,
#define SPUR_DESCRIPTION_(parameters, description, bytes, put) {SPUR_LIST_ description},
#define SPUR_ADD_BYTES_(parameters, description, bytes, put) +bytes
#define SPUR_PUT_(parameters, description, bytes, put) put;
/* NOLINTEND(bugprone-macro-parentheses) */

/* Both take the level and then the fields. */
#define SPUR_LEVEL_(level, ...) (level)
#define SPUR_COUNT_(...) \
    SPUR_PICK_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)
#define SPUR_PICK_(level, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count

/* Applies a macro to each field that follows the level. */
#define SPUR_EACH_(apply, ...) SPUR_EACH_OF_(SPUR_COUNT_(__VA_ARGS__), apply, __VA_ARGS__)
#define SPUR_EACH_OF_(count, ...) SPUR_EACH_PASTE_(count, __VA_ARGS__, 0)
#define SPUR_EACH_PASTE_(count, apply, level, ...) SPUR_EACH_##count##_(apply, __VA_ARGS__)
#define SPUR_EACH_0_(apply, end)
#define SPUR_EACH_1_(apply, field, end) apply field
#define SPUR_EACH_2_(apply, field, ...) apply field SPUR_EACH_1_(apply, __VA_ARGS__)
#define SPUR_EACH_3_(apply, field, ...) apply field SPUR_EACH_2_(apply, __VA_ARGS__)
#define SPUR_EACH_4_(apply, field, ...) apply field SPUR_EACH_3_(apply, __VA_ARGS__)
#define SPUR_EACH_5_(apply, field, ...) apply field SPUR_EACH_4_(apply, __VA_ARGS__)
#define SPUR_EACH_6_(apply, field, ...) apply field SPUR_EACH_5_(apply, __VA_ARGS__)
#define SPUR_EACH_7_(apply, field, ...) apply field SPUR_EACH_6_(apply, __VA_ARGS__)
#define SPUR_EACH_8_(apply, field, ...) apply field SPUR_EACH_7_(apply, __VA_ARGS__)
#define SPUR_EACH_9_(apply, field, ...) apply field SPUR_EACH_8_(apply, __VA_ARGS__)
#define SPUR_EACH_10_(apply, field, ...) apply field SPUR_EACH_9_(apply, __VA_ARGS__)
#define SPUR_EACH_11_(apply, field, ...) apply field SPUR_EACH_10_(apply, __VA_ARGS__)
#define SPUR_EACH_12_(apply, field, ...) apply field SPUR_EACH_11_(apply, __VA_ARGS__)
#define SPUR_EACH_13_(apply, field, ...) apply field SPUR_EACH_12_(apply, __VA_ARGS__)
#define SPUR_EACH_14_(apply, field, ...) apply field SPUR_EACH_13_(apply, __VA_ARGS__)
#define SPUR_EACH_15_(apply, field, ...) apply field SPUR_EACH_14_(apply, __VA_ARGS__)
#define SPUR_EACH_16_(apply, field, ...) apply field SPUR_EACH_15_(apply, __VA_ARGS__)

#define SPUR_CHECK_LEVEL_(...)                                          \
    SPUR_ASSERT_(SPUR_CAST_(unsigned, SPUR_LEVEL_(__VA_ARGS__, 0)) < 8, \
                 "an event's level is one of SPUR_EMERGENCY to SPUR_DEBUG")

#ifdef SPUR_DISABLE

#define SPUR_EVENT_(event, name, ...)                                                     \
    typedef void (*event##_emit)(SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end); \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_EMIT_(event, ...)                           \
    do {                                                 \
        if (0)                                           \
            SPUR_CAST_(event##_emit, NULL)(__VA_ARGS__); \
    } while (0)

#else

/* A stated alignment keeps the compiler from choosing a larger one, and so from leaving gaps. */
#define SPUR_IN_SITES_ __attribute__((section("spur_sites"), aligned(sizeof(void *)), used))
#define SPUR_WORDS_(bytes) \
    (((bytes) > SPUR_FEWEST_WORDS * 8 ? (bytes) + 7 : SPUR_FEWEST_WORDS * 8) / 8)

#define SPUR_EVENT_(event, name, ...)                                                       \
    static const struct spur_site_field event##_fields[] = {                                \
        SPUR_EACH_(SPUR_DESCRIPTION_, __VA_ARGS__){NULL, 0, 0, 0, NULL, NULL}};             \
    static const struct spur_site_class event##_class = {                                   \
        name, event##_fields, SPUR_COUNT_(__VA_ARGS__), SPUR_LEVEL_(__VA_ARGS__, 0)};       \
    static struct spur_site event##_site SPUR_IN_SITES_ = {0, 0, &event##_class};           \
    static __attribute__((noinline, unused)) void event##_emit(                             \
        SPUR_EACH_(SPUR_PARAMETERS_, __VA_ARGS__) int spur_end __attribute__((unused)))     \
    {                                                                                       \
        uint64_t spur_words[SPUR_WORDS_(0 SPUR_EACH_(SPUR_ADD_BYTES_, __VA_ARGS__))] = {0}; \
        struct spur_insert spur_inserts[SPUR_COUNT_(__VA_ARGS__) + 1];                      \
        struct spur_packer spur_packing = {spur_words, 0, spur_inserts, 0};                 \
        SPUR_EACH_(SPUR_PUT_, __VA_ARGS__)                                                  \
        spur_put_end(&spur_packing, &event##_site);                                         \
    }                                                                                       \
    SPUR_CHECK_LEVEL_(__VA_ARGS__)

#define SPUR_EMIT_(event, ...)                                                              \
    do {                                                                                    \
        if (__builtin_expect(__atomic_load_n(&event##_site.sessions, __ATOMIC_RELAXED), 0)) \
            event##_emit(__VA_ARGS__);                                                      \
    } while (0)

#ifdef __cplusplus
extern "C" {
#endif

/* The linker defines these for each module that has a site. */
extern struct spur_site __start_spur_sites[] __attribute__((weak, visibility("hidden")));
extern struct spur_site __stop_spur_sites[] __attribute__((weak, visibility("hidden")));

/* The first priority open to programs, so that their own constructors can emit. */
static __attribute__((constructor(101))) void spur_register_module(void)
{
    spur_tracer_register(__start_spur_sites, __stop_spur_sites);
}

#ifdef __cplusplus
}
#endif

#endif

#endif
