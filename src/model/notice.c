#include "model/notice.h"

void notices_add(struct notices *notices, const struct notice *notice)
{
    struct notice copy = *notice;
    const char *message = notice->shown.message;
    copy.shown.message = arena_string(&notices->text, message, strlen(message));
    if (!copy.shown.message || !VECTOR_PUSH(&notices->list, copy))
        notices->failed = true;
}

static bool has_topic(const struct notices *notices, const char *topic)
{
    for (size_t i = 0; i < notices->list.count; i++)
        if (notices->list.items[i].topic == topic)
            return true;
    return false;
}

void notices_add_once(struct notices *notices, const struct notice *notice)
{
    if (!has_topic(notices, notice->topic))
        notices_add(notices, notice);
}

void notices_add_or_count(struct notices *notices, const struct notice *notice)
{
    unsigned like = 0;
    for (size_t i = 0; i < notices->list.count; i++) {
        struct notice *earlier = &notices->list.items[i];
        if (earlier->topic == notice->topic && ++like == NOTICES_A_TOPIC) {
            earlier->repeats += 1 + notice->repeats;
            return;
        }
    }
    notices_add(notices, notice);
}

static void add_line(struct notices *notices, const struct spur_error *line, const char *topic)
{
    struct notice notice = notice_of_line(line, topic);
    notices_add(notices, &notice);
}

static PRINTF_LIKE(2, 0) void add_warning(struct notices *notices, const char *format,
                                          va_list arguments)
{
    struct spur_error line;
    error_vset(&line, 0, format, arguments);
    add_line(notices, &line, format);
}

void notices_warn(struct notices *notices, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_warning(notices, format, arguments);
    va_end(arguments);
}

void notices_warn_once(struct notices *notices, const char *format, ...)
{
    if (has_topic(notices, format))
        return;
    va_list arguments;
    va_start(arguments, format);
    add_warning(notices, format, arguments);
    va_end(arguments);
}

void notices_add_error(struct notices *notices, const struct spur_error *error)
{
    add_line(notices, error, "input that cannot be opened");
}

#define MISSING_WORDS ": an unknown number of events is missing: "

void notices_add_missing(struct notices *notices, const char *path, const char *reason)
{
    struct spur_error line;
    error_set(&line, 0, "%s" MISSING_WORDS "%s", path, reason);
    struct notice loss = notice_of_line(&line, MISSING_WORDS);
    loss.shown.kind = SPUR_NOTICE_LOST_EVENTS;
    notices_add(notices, &loss);
}

struct notice notice_of_told_loss(struct spur_error *line, const char *path, bool of_packets,
                                  uint64_t count, int64_t begin_ns, int64_t end_ns)
{
    const char *what = of_packets ? "packets" : "events";
    if (count || begin_ns != SPUR_NO_TIME)
        error_set(line, 0, "%s: its writer says that %s were lost", path, what);
    else
        error_set(line, 0, "%s" MISSING_WORDS "its writer says so", path);
    int kind = of_packets ? SPUR_NOTICE_LOST_PACKETS : SPUR_NOTICE_LOST_EVENTS;
    return (struct notice){.shown = {kind, line->message, count, begin_ns, end_ns}, .topic = what};
}

const char *notice_reason(const struct notice *notice)
{
    const char *words = strstr(notice->shown.message, MISSING_WORDS);
    return words ? words + strlen(MISSING_WORDS) : notice->shown.message;
}

bool notices_lack_memory(const struct notices *notices)
{
    for (size_t i = 0; i < notices->list.count; i++)
        if (notices->list.items[i].code == SPUR_ENOMEM)
            return true;
    return notices->failed;
}

void notices_free(struct notices *notices)
{
    VECTOR_FREE(&notices->list);
    arena_free(&notices->text);
    notices->failed = false;
}
