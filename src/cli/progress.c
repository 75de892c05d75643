#include "cli/progress.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/threads.h"
#include "cli/arguments.h"
#include "cli/dying.h"

enum {
    FIRST_WAIT_MS = 500,
    WAIT_MS = 100,
    BAR_COLUMNS = 24,
};

static struct watch watch;
static atomic_int stopping_signal;

static struct {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t ended;
    bool is_running; /* under the mutex */
    bool is_shown;   /* under the lock of stderr */
} bar = {.mutex = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

static void note_signal(int number)
{
    if (stopping_signal)
        dying_of(number);
    stopping_signal = number;
    watch.is_stopped = true;
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action = {.sa_handler = note_signal}, before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

static void draw(void)
{
    uint64_t total = MAX(watch.total_bytes, 1), read = MIN(watch.read_bytes, total);
    double fraction = (double)read / (double)total;
    char cells[BAR_COLUMNS + 1] = "";
    memset(cells, '-', BAR_COLUMNS);
    memset(cells, '#', (size_t)(fraction * BAR_COLUMNS));
    flockfile(stderr);
    fprintf(stderr, "\r[%s] %3d%%\033[K", cells, (int)(fraction * 100));
    bar.is_shown = true;
    funlockfile(stderr);
}

static void *keep_drawing(void *unused)
{
    pthread_mutex_lock(&bar.mutex);
    for (long wait_ms = FIRST_WAIT_MS; bar.is_running; wait_ms = WAIT_MS) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += wait_ms * 1000000;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        if (pthread_cond_clockwait(&bar.ended, &bar.mutex, CLOCK_MONOTONIC, &until) != 0)
            draw();
    }
    pthread_mutex_unlock(&bar.mutex);
    return unused;
}

struct watch *progress_start(void)
{
    catch_signals();
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    /* A command in the background must not draw over the shell's prompt. */
    pid_t foreground = isatty(STDERR_FILENO) ? tcgetpgrp(STDERR_FILENO) : 0;
    bar.is_running = (foreground == getpgrp() || foreground < 0) && !(refusal && *refusal) &&
                     terminal && strcmp(terminal, "dumb") != 0;
    if (bar.is_running && !thread_start(&bar.thread, keep_drawing, NULL))
        bar.is_running = false;
    return &watch;
}

bool progress_is_stopped(void)
{
    return stopping_signal != 0;
}

void progress_clear(void)
{
    if (bar.is_shown)
        fputs("\r\033[K", stderr);
    bar.is_shown = false;
}

void progress_end(void)
{
    pthread_mutex_lock(&bar.mutex);
    bool was_running = bar.is_running;
    bar.is_running = false;
    pthread_cond_signal(&bar.ended);
    pthread_mutex_unlock(&bar.mutex);
    if (was_running)
        pthread_join(bar.thread, NULL);
    progress_clear();
}

void progress_pass_on_signal(void)
{
    if (!stopping_signal)
        return;
    complain("stopped before the end");
    dying_of(stopping_signal);
}
