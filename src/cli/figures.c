#include "cli/figures.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "model/clock.h"

static PRINTF_LIKE(1, 2) struct figure figure_of(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

struct figure figure_integer(int128_t number)
{
    struct figure figure;
    uint8_t bytes[sizeof number];
    store_le64(bytes, (uint64_t)number);
    store_le64(bytes + 8, (uint64_t)(number >> 64));
    *(number == (int64_t)number ? put_signed(figure.text, (int64_t)number)
                                : put_wide_decimal(figure.text, bytes, sizeof bytes)) = '\0';
    return figure;
}

struct figure figure_number(double number)
{
    return fabs(number) >= 1000 && fabs(number) < 1e15 ? figure_of("%.0f", number)
                                                       : figure_of("%.4g", number);
}

static const struct unit {
    const char *name;
    uint64_t ns;
    int digits;
} units[] = {{"s", NS_PER_S, 9}, {"ms", 1000000, 6}, {"us", 1000, 3}, {"ns", 1, 0}};

static const struct unit *unit_for(double duration_ns)
{
    const struct unit *unit = units;
    while (unit->ns > 1 && fabs(duration_ns) < (double)unit->ns)
        unit++;
    return unit;
}

struct figure figure_duration(double duration_ns)
{
    const struct unit *unit = unit_for(duration_ns);
    return figure_of("%.40s %s", figure_number(duration_ns / (double)unit->ns).text, unit->name);
}

struct figure figure_exact_duration(uint64_t duration_ns)
{
    const struct unit *unit = unit_for((double)duration_ns);
    return figure_of("%" PRIu64 "%s%.*" PRIu64 " %s", duration_ns / unit->ns,
                     unit->digits ? "." : "", unit->digits, duration_ns % unit->ns, unit->name);
}

struct figure figure_time(int64_t time_ns, const struct print_options *options)
{
    struct figure figure = {"-"};
    struct time_writer clock = {.style = options->time_style, .in_utc = options->in_utc};
    if (time_ns != SPUR_NO_TIME)
        *put_time(figure.text, &clock, time_ns) = '\0';
    return figure;
}

struct figure figure_share(double part, double whole)
{
    double percent = whole > 0 ? 100 * part / whole : 0;
    return percent > 0 && percent < 0.05     ? figure_of("<0.1%%")
           : percent > 99.95 && part < whole ? figure_of(">99.9%%")
                                             : figure_of("%.1f%%", percent);
}

static struct figure figure_of_integer(struct filter_value number)
{
    return figure_integer(number.kind == FILTER_SIGNED ? (int128_t)number.as.i64
                                                       : (int128_t)number.as.u64);
}

static bool shows_unicode(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *locale = getenv(names[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

static unsigned scale(uint64_t count, uint64_t highest, unsigned steps)
{
    return count ? (unsigned)(((uint128_t)count * steps + highest - 1) / MAX(highest, 1)) : 0;
}

void put_sparkline(struct buffer *out, const uint64_t *counts, size_t count)
{
    static const char *const heights[2][9] = {{" ", "_", ".", ":", "-", "=", "+", "*", "#"},
                                              {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, counts[i]);
    while (count && counts[count - 1] == 0)
        count--;
    for (size_t i = 0, set = shows_unicode(); i < count; i++)
        buffer_puts(out, heights[set][scale(counts[i], highest, 8)]);
}

void put_bar(struct buffer *out, uint64_t count, uint64_t highest, unsigned width)
{
    const char *cell = shows_unicode() ? "█" : "#";
    for (unsigned left = scale(count, highest, width); left > 0; left--)
        buffer_puts(out, cell);
}

void columns_add_summary_titles(struct columns *columns)
{
    columns_add(columns, TO_RIGHT, "min");
    columns_add(columns, TO_RIGHT, "mean");
    for (int i = 0; i < PERCENTILES; i++)
        columns_add(columns, TO_RIGHT, percentile_names[i]);
    columns_add(columns, TO_RIGHT, "max");
}

static void add_number(struct columns *columns, struct filter_value number, bool is_exact,
                       bool is_duration)
{
    double rounded = filter_to_double(&number);
    struct figure figure = !number.kind                 ? figure_of("-")
                           : is_duration                ? figure_duration(rounded)
                           : filter_is_integer(&number) ? figure_of_integer(number)
                                                        : figure_number(rounded);
    columns_add(columns, TO_RIGHT, figure_of("%s%.80s", is_exact ? "" : "~", figure.text).text);
}

static struct filter_value mean_of(const struct summary *summary)
{
    return summary->count ? filter_float(summary->mean) : summary->lowest;
}

void columns_add_summary(struct columns *columns, const struct summary *summary, bool of_durations)
{
    add_number(columns, summary->lowest, true, of_durations);
    add_number(columns, mean_of(summary), true, of_durations);
    for (int i = 0; i < PERCENTILES; i++)
        add_number(columns, summary->percentiles[i], summary->is_exact, of_durations);
    add_number(columns, summary->highest, true, of_durations);
}

void json_add_number(struct buffer *out, const char *key, struct filter_value number)
{
    if (number.kind == FILTER_FLOAT)
        json_add_float(out, key, number.as.f64);
    else if (filter_is_integer(&number))
        json_add_integer(out, key,
                         number.kind == FILTER_SIGNED ? (int128_t)number.as.i64
                                                      : (int128_t)number.as.u64);
    else
        json_add_null(out, key);
}

void put_json_summary(struct buffer *out, const struct summary *summary)
{
    json_add_number(out, "min", summary->lowest);
    json_add_number(out, "mean", mean_of(summary));
    for (int i = 0; i < PERCENTILES; i++)
        json_add_number(out, percentile_names[i], summary->percentiles[i]);
    json_add_number(out, "max", summary->highest);
    json_add_bool(out, "exact", summary->is_exact);
}

void put_estimate_note(struct buffer *out)
{
    buffer_printf(
        out,
        "Percentiles with a ~ are of more than %d values, and within %.2f%% of the true ones.\n",
        EXACT_VALUES, 100 * BUCKET_ERROR);
}

static void put_count(struct buffer *out, const char **separator, uint64_t count, const char *one,
                      const char *many)
{
    if (count == 0)
        return;
    buffer_printf(out, "%s%" PRIu64 " %s", *separator, count, count == 1 ? one : many);
    *separator = "; ";
}

void put_pairing(struct buffer *out, const struct pairing_counts *counts)
{
    buffer_printf(out, "Unmatched begins: %" PRIu64 ". Unmatched ends: %" PRIu64 ".",
                  counts->unmatched_begins, counts->unmatched_ends);
    if (counts->doubtful)
        buffer_printf(out, " Pairs left out, with a loss between: %" PRIu64 ".", counts->doubtful);
    buffer_puts(out, "\n");
}

void put_losses(struct buffer *out, const struct tally *tally)
{
    if (tally_is_complete(tally))
        return;
    if (!tally_misses_events(tally)) {
        buffer_puts(
            out,
            tally->lacks_switches
                ? "INCOMPLETE: the trace lacks some of the scheduler's switches.\n"
            : pairing_was_guessed(&tally->pairing)
                ? "INCOMPLETE: spans of one name overlap in a task that moves between threads, so "
                  "an end may have the wrong begin. Give both events a span_id.\n"
                : "INCOMPLETE: some of these spans reach into times where events are missing.\n");
        return;
    }
    const char *separator = "INCOMPLETE: ";
    bool is_exact = !tally_misses_uncounted(tally);
    if (tally->lost_events && !is_exact)
        separator = "INCOMPLETE: at least ";
    put_count(out, &separator, tally->lost_events, "event was lost", "events were lost");
    if (is_exact)
        buffer_printf(out, ", %s of all",
                      figure_share((double)tally->lost_events,
                                   (double)tally->lost_events + (double)tally->read_events)
                          .text);
    put_count(out, &separator, tally->lost_packets, "packet was lost", "packets were lost");
    put_count(out, &separator, tally->uncounted_losses, "loss is of an unknown size",
              "losses are of an unknown size");
    put_count(out, &separator, tally->damaged_places, "place could not be read",
              "places could not be read");
    buffer_puts(out, ". This answer is from the rest.\n");
}
