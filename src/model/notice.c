#include "model/notice.h"

void notices_add(struct notices *notices, const struct notice *notice)
{
    struct notice copy = *notice;
    const char *message = notice->shown.message;
    copy.shown.message = arena_string(&notices->text, message, strlen(message));
    if (!copy.shown.message || !VECTOR_PUSH(&notices->list, copy))
        notices->failed = true;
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

static void add_line(struct notices *notices, int kind, const struct spur_error *line,
                     const char *topic)
{
    struct notice notice = {
        .shown = {kind, line->message, 0, SPUR_NO_TIME, SPUR_NO_TIME},
        .code = line->code,
        .topic = topic,
    };
    notices_add(notices, &notice);
}

void notices_warn(struct notices *notices, const char *format, ...)
{
    struct spur_error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, 0, format, arguments);
    va_end(arguments);
    add_line(notices, SPUR_NOTICE_WARNING, &line, format);
}

void notices_add_error(struct notices *notices, const struct spur_error *error)
{
    add_line(notices, SPUR_NOTICE_ERROR, error, "input that cannot be opened");
}

void notices_free(struct notices *notices)
{
    VECTOR_FREE(&notices->list);
    arena_free(&notices->text);
    notices->failed = false;
}
