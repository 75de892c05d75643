/* Log statements. Their values are laid out here, so that each statement is only a call. */
#include "spur/bare.h"

#include "tracer/core/log.h"

#ifndef SPUR_DISABLE

/* The precision may be NULL. */
static size_t measure_text(const char *text, const uint64_t *values,
                           const struct log_precision *precision)
{
    int32_t limit = precision ? precision->bytes : LOG_NO_PRECISION;
    if (precision && precision->argument != LOG_NO_PRECISION)
        __builtin_memcpy(&limit, &values[precision->argument], sizeof limit);
    size_t size_bytes = 0;
    while ((limit < 0 || size_bytes < (size_t)limit) && text[size_bytes])
        size_bytes++;
    return size_bytes;
}

static void write_log(const void *record, const uint64_t *values, uint32_t kinds, uint32_t texts,
                      const struct log_precision *precisions)
{
    size_t lengths[SPUR_MOST_FIELDS];
    struct spur_packer packer = {0};
    do {
        size_t i = 0;
        for (uint32_t left = kinds; left; left >>= 2, i++) {
            if (!(texts >> i & 1)) {
                uint32_t kind = left & 3;
                size_t size_bytes = kind == SPUR_BARE_POINTER ? sizeof(void *) : 4 * kind;
                spur_put_elements(&packer, &values[i], size_bytes, size_bytes);
                continue;
            }
            const char *text;
            __builtin_memcpy(&text, &values[i], sizeof text);
            text = text ? text : "(null)";
            if (!packer.is_storing)
                lengths[i] = measure_text(text, values, precisions ? &precisions[i] : NULL);
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the first round measured it */
            spur_put_measured(&packer, text, lengths[i]);
        }
    } while (!packer.is_storing && spur_put_reserve(&packer, record));
    if (packer.is_storing)
        spur_bare_commit(packer.ring);
}

void spur_bare_log(const void *record, const uint64_t *values, uint32_t kinds, uint32_t texts)
{
    write_log(record, values, kinds, texts, NULL);
}

void spur_bare_log_by(const void *record, const uint64_t *values, uint32_t kinds,
                      const char *format)
{
    uint32_t pointers = 0;
    int32_t count = 0;
    for (uint32_t left = kinds; left; left >>= 2)
        pointers |= (uint32_t)((left & 3) == SPUR_BARE_POINTER) << count++;
    struct log_texts texts;
    spur_log_scan_format(format, pointers, count, &texts);
    write_log(record, values, kinds, texts.arguments, texts.precisions);
}

#endif
