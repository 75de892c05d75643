#include "tracer/linux/deleter.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "tracer/linux/system.h"

static void *release(void *argument)
{
    struct deletion *deletion = argument;
    for (int i = 0; i < DELETED_NAMES; i++)
        spur_close(deletion->fds[i]);
    return NULL;
}

static bool finish(struct deletion *deletion)
{
    bool was_running = deletion->is_running;
    if (was_running)
        pthread_join(deletion->thread, NULL);
    deletion->is_running = false;
    return was_running;
}

void spur_deleter_delete(struct deleter *deleter, int directory_fd,
                         const char *const names[DELETED_NAMES])
{
    struct deletion *deletion = &deleter->deletions[deleter->next++ % MOST_DELETIONS];
    finish(deletion);
    /* The blocks are freed by whoever closes the last descriptor. */
    for (int i = 0; i < DELETED_NAMES; i++) {
        deletion->fds[i] = spur_open(directory_fd, names[i], O_PATH | O_NOFOLLOW, 0);
        unlinkat(directory_fd, names[i], 0);
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    deletion->is_running = pthread_create(&deletion->thread, NULL, release, deletion) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!deletion->is_running)
        release(deletion);
}

bool spur_deleter_await(struct deleter *deleter)
{
    bool was_busy = false;
    for (int i = 0; i < MOST_DELETIONS; i++)
        was_busy |= finish(&deleter->deletions[i]);
    return was_busy;
}
