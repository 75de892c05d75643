#include "tracer/linux/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/times.h>
#include <unistd.h>

enum {
    DATE_ATTEMPTS = 8,
    DATE_TOLERANCE_NS = 2000,
    JIFFIES_TOLERANCE_NS = 50 * MILLISECOND_NS,
};

_Atomic int64_t spur_clock_shift_ns;
static _Atomic int64_t origin_date_ns;
static _Atomic int64_t origin_jiffies_ns;

/* As this process would have it, with the shift that it knows of. */
static struct clock_origin measure_origin(void)
{
    struct clock_origin origin = {0};
    int64_t quickest_ns = INT64_MAX;
    /* Of several readings, the quickest was the least disturbed. */
    for (int i = 0; i < DATE_ATTEMPTS; i++) {
        int64_t before_ns = spur_clock_now_ns();
        int64_t date_ns = spur_clock_ns(CLOCK_REALTIME);
        int64_t took_ns = spur_clock_now_ns() - before_ns;
        if (took_ns < quickest_ns) {
            quickest_ns = took_ns;
            origin.date_ns = date_ns - before_ns - took_ns / 2;
        }
    }
    uint64_t jiffies = times(&(struct tms){0});
    origin.jiffies_ns = jiffies * (SECOND_NS / sysconf(_SC_CLK_TCK)) - spur_clock_now_ns();
    return origin;
}

static bool read_shift(int64_t *shift_ns)
{
    char text[256];
    char *line = spur_read_text("/proc/self/timens_offsets", text, sizeof text)
                     ? strstr(text, "boottime")
                     : NULL;
    if (!line)
        return false;
    int64_t seconds = strtoll(line + strlen("boottime"), &line, 10);
    *shift_ns = seconds * SECOND_NS + strtoll(line, NULL, 10);
    return true;
}

/* With no /proc. A namespace moves both origins alike, while a new date or a suspend moves one. */
static int64_t infer_shift(void)
{
    struct clock_origin found = measure_origin();
    int64_t by_date_ns = (uint64_t)origin_date_ns - found.date_ns;
    int64_t by_jiffies_ns = (uint64_t)origin_jiffies_ns - found.jiffies_ns;
    bool agree = (uint64_t)by_date_ns - by_jiffies_ns + JIFFIES_TOLERANCE_NS <
                 2 * (uint64_t)JIFFIES_TOLERANCE_NS;
    bool is_large =
        (uint64_t)by_date_ns + JIFFIES_TOLERANCE_NS >= 2 * (uint64_t)JIFFIES_TOLERANCE_NS;
    return agree && is_large ? by_date_ns : 0;
}

static struct clock_origin keep_origin(struct clock_origin origin)
{
    origin_date_ns = origin.date_ns;
    origin_jiffies_ns = origin.jiffies_ns;
    return origin;
}

struct clock_origin spur_clock_start(void)
{
    int64_t shift_ns;
    if (read_shift(&shift_ns))
        spur_clock_shift_ns = shift_ns;
    return keep_origin(measure_origin());
}

void spur_clock_join(struct clock_origin origin)
{
    keep_origin(origin);
    spur_clock_check();
}

void spur_clock_check(void)
{
    int64_t known_ns = spur_clock_shift_ns;
    int64_t before_ns = spur_clock_now_ns();
    int64_t dated_ns = (uint64_t)spur_clock_ns(CLOCK_REALTIME) - origin_date_ns;
    if (dated_ns >= before_ns - DATE_TOLERANCE_NS &&
        dated_ns <= spur_clock_now_ns() + DATE_TOLERANCE_NS)
        return;
    int64_t shift_ns;
    if (!read_shift(&shift_ns))
        shift_ns = (uint64_t)known_ns + infer_shift();
    /* If this fails, another thread has just found the same. */
    atomic_compare_exchange_strong(&spur_clock_shift_ns, &known_ns, shift_ns);
    keep_origin(measure_origin());
}

bool spur_clock_has_slept(void)
{
    int64_t now_ns = spur_clock_now_ns();
    return now_ns > spur_clock_ns(CLOCK_MONOTONIC) || spur_clock_shift_ns;
}
