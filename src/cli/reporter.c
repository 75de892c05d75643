#include "cli/reporter.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/quote.h"
#include "cli/arguments.h"
#include "cli/progress.h"
#include "formats/text/text.h"

struct topic_count {
    const char *topic;
    bool is_error;
    uint64_t shown;
    uint64_t held_back;
    char *last_shown;
};

enum {
    MOST_LASTING_LIST_BYTES = 1 << 20
};

static void keep(struct reporter *reporter, bool is_error, const char *line, bool is_new)
{
    struct buffer *list = is_error ? &reporter->errors : &reporter->warnings;
    if (reporter->keeps_lists &&
        (!reporter->lists_go_on || (is_new && list->size < MOST_LASTING_LIST_BYTES)))
        json_add_string(list, NULL, line);
}

static bool is_news(struct reporter *reporter, const char *line)
{
    uint64_t hash = hash_bytes(line, strlen(line));
    void **slot = reporter->said ? table_slot(reporter->said, &hash, sizeof hash) : NULL;
    bool was_said = slot && *slot;
    if (slot)
        *slot = reporter->said;
    return !was_said;
}

static void say(struct reporter *reporter, bool is_error, const char *line)
{
    bool is_new = is_news(reporter, line);
    keep(reporter, is_error, line, is_new);
    if (!is_new)
        return;
    flockfile(stderr);
    progress_clear();
    complain("%s%s", is_error ? "" : "warning: ", line);
    funlockfile(stderr);
}

/* In Babeltrace's words, which scripts look for. */
static void say_loss(struct reporter *reporter, const struct notice *loss)
{
    struct buffer line = {0};
    text_describe_loss(loss, reporter->times, &line);
    buffer_append(&line, "", 1);
    const char *text = line.failed ? loss->shown.message : line.data;
    flockfile(stderr);
    progress_clear();
    bool is_new = is_news(reporter, text);
    if (is_new)
        fprintf(stderr,
                reporter->color ? "\033[33m\033[1mWARNING\033[0m\033[33m: %s\033[0m\n"
                                : "WARNING: %s\n",
                text);
    funlockfile(stderr);
    keep(reporter, false, text, is_new);
    reporter->warnings.failed |= line.failed;
    buffer_free(&line);
}

static struct topic_count *find_topic(struct reporter *reporter, const char *topic, bool is_error)
{
    for (size_t i = 0; i < reporter->topics.count; i++)
        if (reporter->topics.items[i].topic == topic &&
            reporter->topics.items[i].is_error == is_error)
            return &reporter->topics.items[i];
    if (!VECTOR_PUSH(&reporter->topics, (struct topic_count){.topic = topic, .is_error = is_error}))
        return NULL;
    return &reporter->topics.items[reporter->topics.count - 1];
}

void reporter_add(struct reporter *reporter, const struct notice *notice)
{
    if (notice->was_reported)
        return;
    bool is_refused = notice->is_breach && reporter->refuses_breaches;
    bool is_error = notice->shown.kind == SPUR_NOTICE_ERROR || is_refused;
    reporter->breach_count += is_refused ? 1 + notice->repeats : 0;
    *(is_error ? &reporter->error_count : &reporter->warning_count) += 1 + notice->repeats;
    reporter->lacked_memory |= notice->code == SPUR_ENOMEM;
    struct topic_count *topic = find_topic(reporter, notice->topic, is_error);
    /* Each loss marks a gap among the events, so none is held back. */
    bool is_shown = !topic || topic->shown < NOTICES_A_TOPIC || notice_is_loss(notice);
    if (is_shown && notice_is_loss(notice) && notice->stream)
        say_loss(reporter, notice);
    else if (is_shown)
        say(reporter, is_error, notice->shown.message);
    if (!topic)
        return;
    topic->shown += is_shown;
    topic->held_back += !is_shown + notice->repeats;
    if (is_shown) {
        free(topic->last_shown);
        topic->last_shown = strdup(notice->shown.message);
    }
}

void reporter_drain(struct reporter *reporter, struct notices *notices)
{
    for (size_t i = 0; i < notices->list.count; i++) {
        const struct notice *notice = &notices->list.items[i];
        reporter_add(reporter, notice);
        if (reporter->drained)
            notices_add_or_count(reporter->drained, notice);
    }
    notices_free(notices);
}

void reporter_add_error(struct reporter *reporter, const struct spur_error *error)
{
    reporter->error_count++;
    say(reporter, true, error->message);
}

void reporter_sum_up(struct reporter *reporter)
{
    for (size_t i = 0; i < reporter->topics.count; i++) {
        struct topic_count *topic = &reporter->topics.items[i];
        struct spur_error line;
        error_set(&line, 0, "and %" PRIu64 " more like this: %s", topic->held_back,
                  topic->last_shown ? topic->last_shown : topic->topic);
        if (topic->held_back)
            say(reporter, topic->is_error, line.message);
        topic->held_back = 0;
    }
}

void reporter_put_lists(const struct reporter *reporter, struct buffer *out)
{
    json_open_array(out, "errors");
    json_add_all(out, &reporter->errors);
    json_close_array(out);
    json_open_array(out, "warnings");
    json_add_all(out, &reporter->warnings);
    json_close_array(out);
}

void reporter_reset(struct reporter *reporter, bool lists_go_on)
{
    struct reporter next = {.times = reporter->times,
                            .color = reporter->color,
                            .keeps_lists = reporter->keeps_lists,
                            .lists_go_on = lists_go_on,
                            .drained = reporter->drained};
    if (lists_go_on) {
        next.errors = reporter->errors;
        next.warnings = reporter->warnings;
        reporter->errors = reporter->warnings = (struct buffer){0};
    }
    for (size_t i = 0; i < reporter->topics.count; i++)
        free(reporter->topics.items[i].last_shown);
    VECTOR_FREE(&reporter->topics);
    buffer_free(&reporter->errors);
    buffer_free(&reporter->warnings);
    *reporter = next;
}
