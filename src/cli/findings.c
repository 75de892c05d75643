#include "cli/findings.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "base/quote.h"
#include "cli/figures.h"

enum {
    NOTABLE_SHARE = 5
};

/* As "waiting for the disk". */
static const char *cause_kind_words(enum cause_kind kind)
{
    static const char *const words[CAUSE_KINDS] = {"running",
                                                   "waiting for a CPU",
                                                   "waiting for another thread",
                                                   "waiting for the disk",
                                                   "waiting for a timer",
                                                   "waiting for the network",
                                                   "blocked",
                                                   "not accounted for"};
    return words[kind];
}

static const struct track *track_of(struct telling telling, uint32_t index)
{
    return tracks_get(&telling.folding->tracks, index);
}

static const struct scheduled_thread *scheduled(struct telling telling, uint32_t index)
{
    return &telling.why->inquiries.schedule.threads.items[index];
}

static void put_place(struct buffer *out, const struct place_node *node)
{
    struct buffer raw = {0};
    place_node_put(&raw, node);
    buffer_append(&raw, "", 1);
    out->failed |= raw.failed;
    buffer_put_printable(out, raw.failed ? "" : raw.data);
    buffer_free(&raw);
}

bool put_main_place(struct buffer *out, struct telling telling, const char *before,
                    const struct place_times *places, uint64_t total_ns)
{
    struct contrast contrast = {.counts[ODD] = 1, .totals_ns[ODD] = total_ns};
    out->failed |= !contrast_add_places(&contrast, ODD, places, telling_names(telling));
    const struct place_node *node = contrast_find_place(&contrast);
    bool is_found = node && node->parent;
    if (is_found) {
        buffer_puts(out, before);
        put_place(out, node);
    }
    contrast_free(&contrast);
    return is_found;
}

void put_thread(struct buffer *out, struct telling telling, uint32_t index, int64_t time_ns)
{
    const struct track *track = track_of(telling, index);
    const char *name = track_name_at(track, time_ns);
    buffer_put_printable(out, name ? name : "");
    if (track->kind != TRACK_THREAD)
        buffer_puts(out, "an unknown thread");
    else
        buffer_printf(out, name ? " (%" PRId64 ")" : "thread %" PRId64, track->number);
}

static void put_wait(struct buffer *out, struct telling telling, const struct cause *cause,
                     int64_t time_ns)
{
    if (cause->kind == CAUSE_PREEMPTED && cause->thread &&
        scheduled(telling, cause->thread)->is_idle) {
        buffer_puts(out, "waiting for an idle CPU to take it up");
    } else if (cause->thread) {
        buffer_puts(out, cause->kind == CAUSE_PREEMPTED ? "waiting for a CPU that "
                         : cause->kind == CAUSE_NETWORK ? "waiting for the network, for data from "
                                                        : "waiting for ");
        put_thread(out, telling, cause->thread, time_ns);
        if (cause->kind == CAUSE_PREEMPTED)
            buffer_puts(out, cause->is_unsure ? " had, perhaps among others" : " had");
        else if (cause->is_unsure)
            buffer_puts(out, " or for an interrupt on its CPU");
    } else if (cause->kind == CAUSE_OTHER && cause->is_interrupt) {
        buffer_puts(out,
                    cause->handler ? "waiting for the interrupt " : "waiting for an interrupt");
        buffer_put_printable(out, cause->handler ? cause->handler : "");
    } else {
        buffer_puts(out, cause_kind_words(cause->kind));
    }
}

void put_cause(struct buffer *out, struct telling telling, const struct cause *cause,
               int64_t time_ns)
{
    put_wait(out, telling, cause, time_ns);
    put_main_place(out, telling, ", in ", &cause->places, cause->total_ns);
}

void put_interrupts(struct buffer *out, const struct account *account)
{
    static const char *const words[CAUSE_KINDS] = {[CAUSE_DISK] = ", mostly those of the disk",
                                                   [CAUSE_TIMER] = ", mostly those of timers",
                                                   [CAUSE_NETWORK] =
                                                       ", mostly those of the network"};
    buffer_puts(out, "interrupts had its CPU");
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        if (words[kind] && account->interrupted_ns[kind] > account_interrupted_ns(account) / 2)
            buffer_puts(out, words[kind]);
}

/* Several threads may have taken turns at causing one kind of wait. */
static const struct cause *find_main_cause(const struct account *account, uint64_t *total_ns)
{
    const struct cause *found = NULL;
    *total_ns = 0;
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++) {
        uint64_t own_ns = account_total_of(account, kind);
        if (own_ns <= *total_ns)
            continue;
        *total_ns = own_ns;
        for (found = account->causes.items; found->kind != kind;)
            found++;
    }
    return found;
}

static struct figure main_share(const struct account *account, bool *is_shared)
{
    uint64_t total_ns;
    const struct cause *cause = find_main_cause(account, &total_ns);
    *is_shared = cause->total_ns < total_ns - total_ns / 10;
    return figure_share((double)(*is_shared ? total_ns : cause->total_ns),
                        (double)account->total_ns);
}

/* Says "For 94% of that time SUBJECT was ...". The subject is a thread, or with 0 the words given.
 */
static const struct cause *put_main_cause(struct buffer *out, struct telling telling,
                                          const struct account *account, uint32_t subject,
                                          const char *words, int64_t time_ns)
{
    bool is_shared;
    const struct cause *cause = find_main_cause(account, &(uint64_t){0});
    bool is_unseen =
        cause->kind == CAUSE_UNKNOWN && 2 * account->states_ns[THREAD_UNKNOWN] > cause->total_ns;
    buffer_printf(out, "For %s of that time %s%s", main_share(account, &is_shared).text,
                  cause->kind != CAUSE_UNKNOWN ? ""
                  : is_unseen                  ? "the trace does not show what "
                                               : "the trace does not show for what ",
                  words);
    if (subject)
        put_thread(out, telling, subject, time_ns);
    buffer_puts(out, " was ");
    if (cause->kind == CAUSE_UNKNOWN)
        buffer_puts(out, is_unseen ? "doing" : "waiting");
    else if (is_shared)
        buffer_puts(out, cause->kind == CAUSE_THREAD ? "waiting for other threads"
                                                     : cause_kind_words(cause->kind));
    else
        put_wait(out, telling, cause, time_ns);
    if (cause->kind == CAUSE_RUNNING)
        put_main_place(out, telling, ", mostly in ", &account->places, account->total_ns);
    else
        put_main_place(out, telling, ", in ", &cause->places, cause->total_ns);
    if (is_shared && cause->thread) {
        buffer_printf(out, ".\nThe largest part, %s, was ",
                      figure_duration((double)cause->total_ns).text);
        put_wait(out, telling, cause, time_ns);
    }
    if (account_interrupted_ns(account) > account->total_ns / NOTABLE_SHARE) {
        buffer_printf(out, ".\nFor %s of the %s in which it counts as running, ",
                      figure_duration((double)account_interrupted_ns(account)).text,
                      figure_duration((double)account->states_ns[THREAD_RUNNING]).text);
        put_interrupts(out, account);
    }
    buffer_puts(out, ".\n");
    return cause;
}

static bool knows_causes(const struct account *account)
{
    return account->states_ns[THREAD_UNKNOWN] < account->total_ns;
}

static void put_chain(struct buffer *out, struct telling telling, const struct cause *cause,
                      uint32_t waiter, int64_t time_ns)
{
    for (; cause->meanwhile && cause->meanwhile->total_ns;) {
        const struct account *account = cause->meanwhile;
        uint32_t waker = cause->thread;
        if (!knows_causes(account)) {
            size_t start = out->size;
            buffer_puts(out, "Meanwhile ");
            put_thread(out, telling, waker, time_ns);
            if (put_main_place(out, telling, " was mostly in ", &account->places,
                               account->total_ns))
                buffer_puts(out, ".\n");
            else
                out->size = start;
            return;
        }
        cause = put_main_cause(out, telling, account, waker, "", time_ns);
        if (cause->kind == CAUSE_PREEMPTED && cause->thread &&
            !scheduled(telling, cause->thread)->is_idle &&
            scheduled(telling, cause->thread)->urgency < scheduled(telling, waiter)->urgency) {
            buffer_puts(out, "That is a priority inversion: ");
            put_thread(out, telling, cause->thread, time_ns);
            buffer_puts(out, " has a lower priority than ");
            put_thread(out, telling, waiter, time_ns);
            buffer_puts(out, ".\n");
        }
    }
}

void put_finding(struct buffer *out, struct telling telling, const struct inquiry *inquiry)
{
    const struct span *span = &inquiry->span;
    const struct account *account = inquiry->account;
    int64_t end_ns = (int64_t)((uint64_t)span->begin_ns + span->duration_ns);
    uint32_t thread = inquiry_thread(inquiry);
    buffer_put_printable(out, span_classes_text(&telling.folding->classes, span->name));
    buffer_printf(out, " took %s", figure_duration((double)span->duration_ns).text);
    if (inquiry->ends_in_interrupt) {
        buffer_puts(out, ". It began on ");
        put_thread(out, telling, span->track, span->begin_ns);
        buffer_puts(out, " and ended in an interrupt, so no thread's time is its own.\n");
        return;
    }
    if (!knows_causes(account)) {
        put_main_place(out, telling, ", mostly in ", &account->places, account->total_ns);
        buffer_puts(out, inquiry->has_moved ? ".\nIt is a task that ran on several threads, so no "
                                              "one thread's time is its own.\n"
                                            : ".\n");
        return;
    }
    if (thread != span->track) {
        buffer_puts(out, ". It began on ");
        put_thread(out, telling, span->track, span->begin_ns);
        buffer_puts(out, " and ended on ");
        put_thread(out, telling, thread, end_ns);
    }
    buffer_puts(out, span->substream ? ". It is a task, and its thread may have run others too. "
                                     : ". ");
    put_chain(out, telling,
              put_main_cause(out, telling, account, 0,
                             thread != span->track ? "the latter" : "its thread", end_ns),
              thread, end_ns);
}

static void put_change(struct buffer *out, const struct contrast *contrast, uint64_t usual_ns,
                       uint64_t odd_ns)
{
    double change_ns =
        contrast_mean(contrast, ODD, odd_ns) - contrast_mean(contrast, USUAL, usual_ns);
    buffer_printf(out, "%s %s ", figure_duration(fabs(change_ns)).text,
                  change_ns < 0 ? "less" : "more");
}

bool put_contrast(struct buffer *out, const char *before, const struct contrast *contrast)
{
    const struct place_node *node = contrast_find_place(contrast);
    enum cause_kind kind = contrast_find_kind(contrast);
    if (!contrast->counts[USUAL] || !contrast->counts[ODD] || (!node && kind == CAUSE_KINDS))
        return false;
    buffer_puts(out, before);
    if (node) {
        const uint64_t *totals_ns = node->parent ? node->totals_ns : node->own_ns;
        put_change(out, contrast, totals_ns[USUAL], totals_ns[ODD]);
        buffer_puts(out, node->parent ? "in " : "outside child spans");
        if (node->parent)
            put_place(out, node);
    }
    if (kind != CAUSE_KINDS) {
        buffer_puts(out, node ? ", and " : "");
        put_change(out, contrast, contrast->kinds_ns[USUAL][kind], contrast->kinds_ns[ODD][kind]);
        buffer_puts(out, cause_kind_words(kind));
    }
    return true;
}

static void add_means(struct buffer *out, const struct contrast *contrast,
                      const char *const keys[2], uint64_t usual_ns, uint64_t odd_ns)
{
    json_add_integer(out, keys[USUAL], (int128_t)round(contrast_mean(contrast, USUAL, usual_ns)));
    json_add_integer(out, keys[ODD], (int128_t)round(contrast_mean(contrast, ODD, odd_ns)));
    json_close_object(out);
}

void put_json_contrast(struct buffer *out, const struct contrast *contrast,
                       const char *const keys[2])
{
    bool has_both = contrast->counts[USUAL] && contrast->counts[ODD];
    const struct place_node *node = has_both ? contrast_find_place(contrast) : NULL;
    enum cause_kind kind = has_both ? contrast_find_kind(contrast) : CAUSE_KINDS;
    struct buffer path = {0};
    if (node && node->parent) {
        place_node_put(&path, node);
        json_open_object(out, "child");
        json_add_string(out, "name", node->name);
        json_add_text(out, "path", path.data, path.size);
        add_means(out, contrast, keys, node->totals_ns[USUAL], node->totals_ns[ODD]);
    } else {
        json_add_null(out, "child");
    }
    if (kind != CAUSE_KINDS) {
        json_open_object(out, "wait");
        json_add_string(out, "kind", cause_kind_names[kind]);
        add_means(out, contrast, keys, contrast->kinds_ns[USUAL][kind],
                  contrast->kinds_ns[ODD][kind]);
    } else {
        json_add_null(out, "wait");
    }
    out->failed |= path.failed;
    buffer_free(&path);
}

static void put_field(struct buffer *out, const struct why_name *name,
                      const struct field_finding *finding)
{
    if (finding->value)
        buffer_printf(out, "%zu of the %zu slowest have ", finding->slow_count, name->slow_count);
    else
        buffer_printf(out, "The %zu slowest have a median ", name->slow_count);
    buffer_put_printable(out, finding->name);
    if (!finding->value) {
        buffer_printf(out, " of %s, and the rest of %s.\n",
                      figure_number(finding->slow_median).text,
                      figure_number(finding->rest_median).text);
        return;
    }
    buffer_puts(out, " = ");
    buffer_put_printable(out, *finding->value ? finding->value : "\"\"");
    buffer_printf(out, ", and %s of %s.\n",
                  finding->rest_count
                      ? figure_share((double)finding->rest_count, (double)name->rest_count).text
                      : "none",
                  name->slow_count + name->rest_count < name->count ? "a sample of the rest"
                                                                    : "the rest");
}

static void put_typical(struct buffer *out, const struct why_name *name)
{
    buffer_printf(out, "Of %" PRIu64 " spans ", name->count);
    buffer_put_printable(out, name->text);
    buffer_printf(out, ", a typical one takes %s.", figure_duration((double)name->median_ns).text);
}

void put_own_differences(struct buffer *out, struct telling telling, const struct inquiry *inquiry)
{
    const struct why_name *name = why_name_of(telling.why, inquiry);
    if (!name->typical_count)
        return;
    put_typical(out, name);
    if (inquiry->span.duration_ns >= name->shortest_typical_ns &&
        inquiry->span.duration_ns <= name->longest_typical_ns) {
        buffer_puts(out, " This one is typical.\n");
        return;
    }
    struct contrast contrast = {0};
    struct place_names names = telling_names(telling);
    out->failed |= !contrast_add(&contrast, USUAL, &name->typical, name->typical_count, names) ||
                   !contrast_add(&contrast, ODD, inquiry->account, 1, names);
    buffer_puts(out, put_contrast(out, " This one spends ", &contrast) ? ".\n" : "\n");
    contrast_free(&contrast);
}

void put_differences(struct buffer *out, const struct why_name *name)
{
    if (!name->typical_count)
        return;
    uint64_t count = name->contrast.counts[ODD];
    put_typical(out, name);
    char before[64];
    snprintf(before, sizeof before,
             count == 1 ? " The slowest spends " : " On average the %" PRIu64 " slowest spend ",
             count);
    buffer_puts(out, put_contrast(out, before, &name->contrast) ? ".\n" : "\n");
    for (size_t i = 0; i < name->findings.count; i++)
        put_field(out, name, &name->findings.items[i]);
}
