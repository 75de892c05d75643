/* Scenarios in which the kernel's clocks jump between two events. Link it statically. */
#include <sys/syscall.h>
#include <time.h>

#include "scenario.h"

static long date_jump_s;
static long boot_jump_s;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int status = (int)syscall(SYS_clock_gettime, clock_id, tp);
    tp->tv_sec += clock_id == CLOCK_REALTIME   ? date_jump_s
                  : clock_id == CLOCK_BOOTTIME ? boot_jump_s
                                               : 0;
    return status;
}

static void jump(long date_s, long boot_s)
{
    emit_counts(0, 0, 1);
    usleep(150 * 1000);
    date_jump_s = date_s;
    boot_jump_s = boot_s;
    emit_counts(0, 1, 2);
}

static void suspend(long seconds, long unused)
{
    (void)unused;
    jump(seconds, seconds);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"suspend", suspend},
        {"set-date", jump},
        {NULL, NULL},
    };
    return run_scenario(scenarios, argc, argv);
}
