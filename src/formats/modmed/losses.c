#include "formats/modmed/losses.h"

/* Padded, since text is read a word at a time. */
static const char words[][32] = {"events", "packets"};

static struct spur_value number_value(int128_t number)
{
    struct spur_value value = plain_value(number < 0 ? SPUR_KIND_SIGNED : SPUR_KIND_UNSIGNED);
    value.as.u64 = (uint64_t)MAX(number, (int128_t)INT64_MIN);
    return value;
}

uint32_t loss_to_arguments(const struct spur_notice *loss, int64_t time_ns,
                           struct spur_value arguments[LOSS_ARGUMENTS])
{
    const char *what = words[loss->kind == SPUR_NOTICE_LOST_PACKETS];
    arguments[LOSS_WHAT] = text_value(what, strlen(what));
    arguments[LOSS_COUNT] = number_value(loss->count);
    if (loss->begin_ns == SPUR_NO_TIME || loss->end_ns == SPUR_NO_TIME)
        return LOSS_FROM;
    arguments[LOSS_FROM] = number_value((int128_t)loss->begin_ns - time_ns);
    arguments[LOSS_UNTIL] = number_value((int128_t)loss->end_ns - time_ns);
    return LOSS_ARGUMENTS;
}

static bool is_text(const struct spur_value *value, const char *text)
{
    return value->kind == SPUR_KIND_STRING && value->count == strlen(text) &&
           memcmp(value->as.text, text, value->count) == 0;
}

static bool take_time(const struct spur_value *offset, int64_t time_ns, int64_t *sum_ns)
{
    int128_t sum = time_ns + (offset->kind == SPUR_KIND_SIGNED ? (int128_t)offset->as.i64
                                                               : (int128_t)offset->as.u64);
    *sum_ns = (int64_t)MAX(MIN(sum, INT64_MAX - 1), INT64_MIN + 1);
    return offset->kind == SPUR_KIND_SIGNED || offset->kind == SPUR_KIND_UNSIGNED;
}

bool loss_of_event(const struct spur_value *format, const struct spur_value *arguments,
                   int64_t time_ns, struct spur_notice *loss)
{
    bool has_times = arguments->count == LOSS_ARGUMENTS;
    if ((!has_times && arguments->count != LOSS_FROM) ||
        !is_text(format, has_times ? LOSS_FORMAT : UNTIMED_LOSS_FORMAT))
        return false;
    const struct spur_value *items = arguments->as.items;
    bool of_packets = is_text(&items[LOSS_WHAT], words[true]);
    if ((!of_packets && !is_text(&items[LOSS_WHAT], words[false])) ||
        items[LOSS_COUNT].kind != SPUR_KIND_UNSIGNED)
        return false;
    *loss = (struct spur_notice){of_packets ? SPUR_NOTICE_LOST_PACKETS : SPUR_NOTICE_LOST_EVENTS,
                                 NULL, items[LOSS_COUNT].as.u64, SPUR_NO_TIME, SPUR_NO_TIME};
    return !has_times || (take_time(&items[LOSS_FROM], time_ns, &loss->begin_ns) &&
                          take_time(&items[LOSS_UNTIL], time_ns, &loss->end_ns) &&
                          loss->begin_ns <= loss->end_ns);
}
