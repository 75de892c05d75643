#include "cli/diff_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/json_writer.h"
#include "base/quote.h"
#include "cli/figures.h"
#include "cli/findings.h"
#include "cli/reporter.h"

static struct figure figure_of_side(const struct diff_report *report, const struct diff_side *side,
                                    enum diff_figure figure)
{
    return figure != FIGURE_COUNT && !side->summary.count   ? (struct figure){""}
           : figure != FIGURE_COUNT && report->of_durations ? figure_duration(side->figures[figure])
                                                            : figure_number(side->figures[figure]);
}

static bool has_both(const struct diff_row *row)
{
    return row->verdict != VERDICT_NEW && row->verdict != VERDICT_GONE;
}

static struct figure figure_of_change(const struct diff_row *row, enum diff_figure figure)
{
    struct figure change = {""};
    double share = has_both(row) ? diff_change(row, figure) : NAN;
    if (isfinite(share))
        snprintf(change.text, sizeof change.text,
                 fabs(share) < 10    ? "%+.1f%%"
                 : fabs(share) < 1e9 ? "%+.0f%%"
                                     : "%+.3g%%",
                 100 * share);
    return change;
}

/* As "p99 went from 2 ms to 3 ms (+50.0%)". */
static struct story {
    char text[4 * sizeof(struct figure)];
} story_of(const struct diff_report *report, const struct diff_row *row, enum diff_figure figure)
{
    struct story story;
    struct figure change = figure_of_change(row, figure),
                  new = figure_of_side(report, &row->sides[NEW], figure);
    if (has_both(row))
        snprintf(story.text, sizeof story.text, "%s went from %s to %s%s%s%s", figure_names[figure],
                 figure_of_side(report, &row->sides[BASE], figure).text, new.text,
                 *change.text ? " (" : "", change.text, *change.text ? ")" : "");
    else
        snprintf(story.text, sizeof story.text, "%s is %s", figure_names[figure], new.text);
    return story;
}

/* Rules */

PRINTF_LIKE(3, 4)
static bool add_note(struct diff_report *report, bool fails, const char *format, ...)
{
    struct gate_note note = {fails, NULL};
    va_list values;
    va_start(values, format);
    bool is_made = vasprintf(&note.text, format, values) >= 0;
    va_end(values);
    report->has_failed |= fails;
    if (is_made && !VECTOR_PUSH(&report->notes, note))
        return free(note.text), false;
    return is_made;
}

/* What the figures of a row leave out. */
static bool note_untested(struct diff_report *report, const struct diff_row *row)
{
    const struct diff_side *base = &row->sides[BASE], *new = &row->sides[NEW];
    const size_t *run_counts = report->diff.run_counts;
    size_t lacking = run_counts[NEW] - new->runs.count;
    return (!lacking || add_note(report, base->runs.count == run_counts[BASE],
                                 "%s is missing from %zu of the %zu new runs", row->name, lacking,
                                 run_counts[NEW])) &&
           (new->open_count *run_counts[BASE] <= base->open_count *run_counts[NEW] ||
            add_note(report, false,
                     "Not tested, for lack of an end: %" PRIu64 " of %s, against %" PRIu64
                     " in the base",
                     new->open_count, row->name, base->open_count)) &&
           (new->valueless_count *run_counts[BASE] <= base->valueless_count *run_counts[NEW] ||
            add_note(report, false,
                     "Not tested, for lack of a number: %" PRIu64 " of %s, against %" PRIu64
                     " in the base",
                     new->valueless_count, row->name, base->valueless_count));
}

static bool is_tested(const struct diff_report *report, const struct diff_row *row)
{
    for (size_t i = 0; i < report->rules.count; i++) {
        enum gate_outcome outcome = gate_rule_apply(&report->rules.items[i], row);
        if (outcome == GATE_KEPT || outcome == GATE_NOISE || outcome == GATE_BROKEN)
            return true;
    }
    return false;
}

static bool apply_rule(struct diff_report *report, const struct gate_rule *rule)
{
    bool sound = true, has_matched = false;
    for (size_t i = 0; sound && i < report->diff.rows.count; i++) {
        const struct diff_row *row = report->diff.rows.items[i];
        enum gate_outcome outcome = gate_rule_apply(rule, row);
        has_matched |= outcome != GATE_NOT_APPLIED && outcome != GATE_NO_BASE;
        if (outcome == GATE_GONE || outcome == GATE_NO_BASE)
            sound =
                add_note(report, outcome == GATE_GONE, "'%s' cannot be tested for %s, which is %s",
                         rule->text, row->name, verdict_names[row->verdict]);
        else if (outcome == GATE_NOISE)
            sound = add_note(report, false, "'%s' passes for %s: %s, but that is noise", rule->text,
                             row->name, story_of(report, row, rule->figure).text);
        else if (outcome == GATE_BROKEN)
            sound = add_note(report, true, "'%s' is broken by %s: %s%s", rule->text, row->name,
                             story_of(report, row, rule->figure).text,
                             rule->kind != LIMIT_OF_VALUE && row->verdict == VERDICT_UNSURE
                                 ? "; it would take more data to tell that from noise"
                                 : "");
    }
    return sound &&
           (has_matched ||
            add_note(report, true, "'%s' matches nothing that could be tested", rule->text));
}

bool diff_report_apply_rules(struct diff_report *report)
{
    bool sound = true;
    for (size_t i = 0; sound && i < report->rules.count; i++)
        sound = apply_rule(report, &report->rules.items[i]);
    for (size_t i = 0; sound && i < report->diff.rows.count; i++)
        sound = !is_tested(report, report->diff.rows.items[i]) ||
                note_untested(report, report->diff.rows.items[i]);
    for (size_t i = 0; sound && report->rules.count && i < report->incomplete_paths.count; i++)
        sound = add_note(report, true, "%s is incomplete, so the slowest may be missing",
                         report->incomplete_paths.items[i]);
    return sound;
}

/* Text and Markdown */

struct page {
    struct buffer *out;
    bool as_markdown;
    struct columns columns;
    struct buffer line;
};

/* Whether it opens the name of an emoji, as in std::thread::join. */
static bool opens_emoji(const char *text)
{
    size_t size = *text == ':' ? strspn(text + 1, "abcdefghijklmnopqrstuvwxyz0123456789_+-") : 0;
    return size && text[1 + size] == ':';
}

/* An entity is text wherever it stands, in a table too. The word joiner keeps a name from being a
 * mention, a link or an emoji. */
static void put_markdown(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\`*_[]<>|&~$!#@", *text) || (unsigned char)*text < ' ' || *text == 0x7F)
            buffer_printf(out, "&#%d;",
                          (unsigned char)*text < ' ' || *text == 0x7F ? 0xFFFD : *text);
        else
            buffer_append(out, text, 1);
        if (*text == '@' || *text == '#' || (*text == ':' && text[1] == '/') || opens_emoji(text) ||
            strncasecmp(text, "www.", 4) == 0)
            buffer_puts(out, "&#8288;");
    }
}

static void add_cell(struct page *page, enum alignment alignment, const char *text)
{
    if (!page->as_markdown) {
        columns_add(&page->columns, alignment, text);
        return;
    }
    buffer_puts(page->out, "| ");
    put_markdown(page->out, text);
    buffer_puts(page->out, " ");
}

static void end_row(struct page *page)
{
    if (page->as_markdown)
        buffer_puts(page->out, "|\n");
    else
        columns_end_row(&page->columns);
}

static void end_line(struct page *page)
{
    buffer_append(&page->line, "", 1);
    page->out->failed |= page->line.failed;
    const char *text = page->line.failed ? "" : page->line.data;
    /* A name such as "1. parse" would start a list of its own. */
    if (page->as_markdown)
        buffer_puts(page->out, strspn(text, " +-0123456789") ? "- &#8288;" : "- ");
    (page->as_markdown ? put_markdown : buffer_put_printable)(page->out, text);
    buffer_puts(page->out, "\n");
    page->line.size = 0;
}

static void put_table(struct page *page, const struct diff_report *report)
{
    static const char *const titles[] = {"count",  "new", "p50", "new",
                                         "change", "p99", "new", "change"};
    add_cell(page, TO_LEFT, "name");
    add_cell(page, TO_LEFT, "verdict");
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        add_cell(page, TO_RIGHT, titles[i]);
    end_row(page);
    buffer_puts(page->out, page->as_markdown ? "|---|---|--:|--:|--:|--:|--:|--:|--:|--:|\n" : "");
    for (size_t i = 0; i < report->shown; i++) {
        const struct diff_row *row = report->diff.rows.items[i];
        add_cell(page, TO_LEFT, row->name);
        add_cell(page, TO_LEFT, verdict_names[row->verdict]);
        for (const enum diff_figure *figure =
                 (const enum diff_figure[]){FIGURE_COUNT, FIGURE_P50, FIGURE_P99, FIGURES};
             *figure != FIGURES; figure++) {
            add_cell(page, TO_RIGHT, figure_of_side(report, &row->sides[BASE], *figure).text);
            add_cell(page, TO_RIGHT, figure_of_side(report, &row->sides[NEW], *figure).text);
            if (*figure != FIGURE_COUNT)
                add_cell(page, TO_RIGHT, figure_of_change(row, *figure).text);
        }
        end_row(page);
    }
    columns_put(&page->columns, page->out);
    buffer_puts(page->out,
                page->as_markdown && report->shown < report->diff.rows.count ? "\n" : "");
    ranking_put_omitted(page->out, report->shown, report->diff.rows.count);
}

/* The means of a sample may move the other way. */
static bool is_explained(const struct diff_row *row)
{
    const struct contrast *contrast = diff_contrast(row);
    double change_ns = contrast_mean(contrast, NEW, contrast->totals_ns[NEW]) -
                       contrast_mean(contrast, BASE, contrast->totals_ns[BASE]);
    return row->verdict == VERDICT_SLOWER ? change_ns > 0
                                          : row->verdict == VERDICT_FASTER && change_ns < 0;
}

void diff_report_put_text(struct buffer *out, const struct diff_report *report, bool as_markdown)
{
    struct page page = {out, .as_markdown = as_markdown};
    size_t counts[VERDICTS] = {0};
    put_table(&page, report);
    buffer_puts(out, "\n");
    for (size_t i = 0; i < report->diff.rows.count; i++) {
        const struct diff_row *row = report->diff.rows.items[i];
        counts[row->verdict]++;
        if (row->verdict > VERDICT_FASTER || i >= report->shown)
            continue;
        buffer_printf(&page.line, "%s is %s: %s.", row->name,
                      report->of_durations             ? verdict_names[row->verdict]
                      : row->verdict == VERDICT_SLOWER ? "higher"
                                                       : "lower",
                      story_of(report, row, row->figure).text);
        buffer_puts(&page.line, is_explained(row) && put_contrast(&page.line,
                                                                  row->figure == FIGURE_P50
                                                                      ? " A typical one spends "
                                                                      : " On average it spends ",
                                                                  diff_contrast(row))
                                    ? "."
                                    : "");
        end_line(&page);
    }
    bool fails = false;
    for (size_t i = 0; i < report->notes.count; i++)
        fails |= report->notes.items[i].fails;
    if (!counts[VERDICT_SLOWER] && !counts[VERDICT_FASTER]) {
        buffer_puts(&page.line, !report->diff.rows.count ? "There is nothing to compare."
                                : counts[VERDICT_SAME] == report->diff.rows.count && !fails
                                    ? "Nothing has changed by more than noise."
                                    : "Nothing is sure to be slower or faster.");
        end_line(&page);
    }
    for (size_t i = 0; i < report->notes.count; i++) {
        buffer_printf(&page.line, "%s%s.", report->notes.items[i].fails ? "FAILED: " : "",
                      report->notes.items[i].text);
        end_line(&page);
    }
    if (report->rules.count && !report->has_failed) {
        buffer_puts(&page.line, "No rule is broken.");
        end_line(&page);
    }
    buffer_puts(out, as_markdown && !tally_is_complete(&report->tally) ? "- " : "");
    put_losses(out, &report->tally);
    buffer_free(&page.line);
}

/* JSON, and folded stacks */

static void add_side(struct buffer *out, const char *key, const struct diff_side *side)
{
    json_open_object(out, key);
    json_add_integer(out, "count", side->summary.count);
    if (side->summary.is_integer)
        json_add_integer(out, "total", side->summary.integer_sum);
    else
        json_add_float(out, "total", side->summary.sum);
    put_json_summary(out, &side->summary);
    json_close_object(out);
}

static void add_row(struct buffer *out, const struct diff_row *row)
{
    json_open_object(out, NULL);
    json_add_string(out, "name", row->name);
    if (row->json)
        json_add_raw(out, "by", row->json);
    add_side(out, "base", &row->sides[BASE]);
    add_side(out, "new", &row->sides[NEW]);
    json_add_string(out, "verdict", verdict_names[row->verdict]);
    json_add_string(out, "figure",
                    row->verdict <= VERDICT_FASTER ? figure_names[row->figure] : NULL);
    json_open_object(out, "change");
    for (enum diff_figure figure = 0; has_both(row) && figure < FIGURES; figure++)
        json_add_number(out, figure_names[figure],
                        isfinite(diff_change(row, figure)) ? filter_float(diff_change(row, figure))
                                                           : (struct filter_value){0});
    json_close_object(out);
    put_json_contrast(out, is_explained(row) ? diff_contrast(row) : &(struct contrast){0},
                      (const char *const[]){"base", "new"});
    json_close_object(out);
}

void diff_report_put_json(struct buffer *out, const struct diff_report *report)
{
    json_open_object(out, NULL);
    json_open_array(out, "names");
    for (size_t i = 0; i < report->shown; i++)
        add_row(out, report->diff.rows.items[i]);
    json_close_array(out);
    ranking_add_omitted(&report->ranking, out, "omitted_names", report->shown,
                        report->diff.rows.count);
    json_add_integer(out, "base_runs", report->diff.run_counts[BASE]);
    json_add_integer(out, "new_runs", report->diff.run_counts[NEW]);
    for (int fails = true; fails >= false; fails--) {
        json_open_array(out, fails ? "failures" : "notes");
        for (size_t i = 0; i < report->notes.count; i++)
            if (report->notes.items[i].fails == fails)
                json_add_string(out, NULL, report->notes.items[i].text);
        json_close_array(out);
    }
    put_json_losses(out, &report->tally);
    reporter_put_lists(&(struct reporter){.errors = report->errors, .warnings = report->warnings},
                       out);
    json_close_line(out);
}

void diff_report_put_folded(struct buffer *out, const struct diff_report *report)
{
    const struct diff *diff = &report->diff;
    for (size_t i = 0; i < diff->stacks.count; i++)
        buffer_printf(out, "%s %" PRIu64 " %" PRIu64 "\n", diff->stacks.items[i]->text,
                      diff->stacks.items[i]->self_ns[BASE] / diff->run_counts[BASE],
                      diff->stacks.items[i]->self_ns[NEW] / diff->run_counts[NEW]);
}

void diff_report_free(struct diff_report *report)
{
    for (size_t i = 0; i < report->notes.count; i++)
        free(report->notes.items[i].text);
    VECTOR_FREE(&report->notes);
    VECTOR_FREE(&report->rules);
    VECTOR_FREE(&report->incomplete_paths);
    buffer_free(&report->errors);
    buffer_free(&report->warnings);
    diff_free(&report->diff);
}
