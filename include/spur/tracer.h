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
 * For a target with no operating system, see <spur/bare.h>.
 * Programs use only what this file defines, and struct spur_span.
 */
#ifndef SPUR_TRACER_H
#define SPUR_TRACER_H

#include "tracer-macros.h"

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

/*
 * SPUR_LOG(level, "format", value...) is checked like printf, and takes up to 16 values. It stores
 * only those: readers fill the format in. It is as safe as SPUR_EMIT.
 */
#define SPUR_LOG(level, ...) SPUR_LOG_(level, #__VA_ARGS__, __VA_ARGS__)

/*
 * SPUR_SPAN_EVENT(provider, name, level, field...) declares a span: the events
 * "provider:name_begin", with the fields, and "provider:name_end".
 */
#define SPUR_SPAN_EVENT(provider, name, ...) \
    SPUR_SPAN_EVENT_(spur_##provider##_0_##name, #provider ":" #name, __VA_ARGS__)

/* SPUR_SPAN(provider, name, value...) begins a span that ends with the enclosing block. */
#define SPUR_SPAN(provider, ...) SPUR_SPAN_(spur_##provider##_0_##__VA_ARGS__, 0)

/*
 * For a span that does not follow a block:
 *
 *     struct spur_span span = SPUR_SPAN_BEGIN(provider, name, substream_id, value...);
 *     SPUR_SPAN_END(span);
 *
 * Spans nest within a thread and substream, such as a coroutine. SPUR_SPAN uses substream 0.
 * Ending a span again, or a zeroed one, does nothing.
 */
#define SPUR_SPAN_BEGIN(provider, ...) SPUR_SPAN_BEGIN_(spur_##provider##_0_##__VA_ARGS__, 0)
#define SPUR_SPAN_END(span) spur_end_span(&(span))

#ifdef __cplusplus
/*
 * Ends its span when it is destroyed. It can be moved, kept across co_await, and destroyed on
 * another thread. SPUR_SPAN_GUARD(provider, name, value...) gives one whose span is a task of its
 * own, and further spans nest in that:
 *
 *     spur_span_guard request = SPUR_SPAN_GUARD(web, request, id);
 *     spur_span_guard query(SPUR_SPAN_BEGIN(web, query, request.task(), rows));
 */
#define SPUR_SPAN_GUARD(provider, ...) SPUR_SPAN_GUARD_(spur_##provider##_0_##__VA_ARGS__, 0)
#define SPUR_SPAN_GUARD_(event, ...) \
    spur_span_guard(SPUR_SPAN_BEGIN_(event, spur_span_guard::new_task(), __VA_ARGS__))

extern "C++" {
class spur_span_guard
{
  public:
    SPUR_UNHOOKED_ spur_span_guard() noexcept : span_(spur_no_span())
    {
    }

    SPUR_UNHOOKED_ explicit spur_span_guard(struct spur_span span) noexcept : span_(span)
    {
    }

    SPUR_UNHOOKED_ spur_span_guard(spur_span_guard &&other) noexcept : span_(other.span_)
    {
        other.span_ = spur_no_span();
    }

    /* Ends the span that this one had. */
    SPUR_UNHOOKED_ spur_span_guard &operator=(spur_span_guard &&other) noexcept
    {
        if (this != &other) {
            end();
            span_ = other.span_;
            other.span_ = spur_no_span();
        }
        return *this;
    }

    spur_span_guard(const spur_span_guard &) = delete;
    spur_span_guard &operator=(const spur_span_guard &) = delete;

    SPUR_UNHOOKED_ ~spur_span_guard()
    {
        end();
    }

    SPUR_UNHOOKED_ void end() noexcept
    {
        spur_end_span(&span_);
    }

    /* The span's substream. One that was off gets a new one, so that its children stay together. */
    SPUR_UNHOOKED_ uint64_t task() noexcept
    {
        if (!span_.end && !span_.substream_id)
            span_.substream_id = new_task();
        return span_.substream_id;
    }

    /* Each module may have a count of its own, so the count's address tells them apart. */
    SPUR_UNHOOKED_ static uint64_t new_task() noexcept
    {
        static uintptr_t count;
        uint64_t module = SPUR_ADDRESS_(&count) / sizeof count % 65521 + 1;
        return (module << 32) + __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    }

  private:
    struct spur_span span_;
};
}
#endif

/* SPUR_STATE(provider, name, "rule") gives a declared event a rule for "spur state". */
#define SPUR_STATE(provider, name, rule) \
    SPUR_STATE_(spur_##provider##_0_##name, #provider ":" #name, rule)

/* Asks each flight recorder of the process for a snapshot, and does not wait. As safe as SPUR_EMIT.
 */
#define SPUR_SNAPSHOT() SPUR_SNAPSHOT_()

/* SPUR_LABELS(set, constant...) lets SPUR_ENUM show those constants by their names. */
#define SPUR_LABELS(set, ...)                                                                    \
    static const char spur_names_##set[] SPUR_IN_LABELS_ __attribute__((unused)) = #__VA_ARGS__; \
    static const spur_label_value spur_values_##set[] SPUR_IN_LABELS_                            \
        __attribute__((unused)) = {__VA_ARGS__}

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

/* A number that timelines and the viewer plot. The kind is one of those above without SPUR_. */
#define SPUR_COUNTER(kind, name)                                                \
    SPUR_MEANT_(SPUR_SCALAR_##kind, spur_c_##kind, spur_value_of_##name, #name, \
                SPUR_MEANS_COUNTER, 0)

/* An integer that readers divide by 2 to the power of fraction_bits: (I16, gain, 15) is Q15. */
#define SPUR_FIXED(kind, name, fraction_bits)                                                     \
    SPUR_MEANT_(SPUR_SCALAR_##kind, spur_c_##kind, spur_value_of_##name, #name, SPUR_MEANS_PLAIN, \
                SPUR_FRACTION_(SPUR_SCALAR_##kind, spur_c_##kind, fraction_bits))

/* A complex number of C, or a std::complex. The kind is F32 or F64. */
#define SPUR_COMPLEX(kind, name)                                                             \
    ((spur_complex_##kind spur_value_of_##name), (spur_value_of_##name),                     \
     (#name, SPUR_SHAPE_ARRAY, SPUR_SCALAR_##kind, SPUR_MEANS_COMPLEX, 0, 2, NULL, NULL), 0, \
     spur_put_insert(                                                                        \
         &spur_packing,                                                                      \
         SPUR_CAST_(const spur_c_##kind *, SPUR_CAST_(const void *, &spur_value_of_##name)), \
         sizeof spur_value_of_##name))

/* A signed 32-bit number, with the labels of a SPUR_LABELS set. */
#define SPUR_ENUM(set, name)                                                       \
    ((spur_label_value spur_value_of_##name), (spur_value_of_##name),              \
     (#name, SPUR_SHAPE_ENUM, SPUR_SCALAR_I32, 0, 0, sizeof spur_values_##set / 4, \
      spur_names_##set, spur_values_##set),                                        \
     4, spur_put_number(&spur_packing, &spur_value_of_##name, 4))

/* A C string, a std::string or a std::string_view. NULL is recorded as "(null)". */
#define SPUR_STR(name)                                                   \
    ((spur_string_value spur_value_of_##name), (spur_value_of_##name),   \
     (#name, SPUR_SHAPE_STRING, SPUR_SCALAR_U8, 0, 0, 0, NULL, NULL), 1, \
     spur_put_string_value(&spur_packing, spur_value_of_##name))

/* A pointer to count elements. The kind is one of the numbers above without SPUR_, such as F32. */
#define SPUR_ARRAY(kind, name, count)                                           \
    ((const spur_c_##kind *spur_value_of_##name), (spur_value_of_##name),       \
     (#name, SPUR_SHAPE_ARRAY, SPUR_SCALAR_##kind, 0, 0, count, NULL, NULL), 0, \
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

#endif
