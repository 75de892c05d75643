#include "record/kernel/lookout.h"

#include <errno.h>
#include <linux/netlink.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum {
    SOURCE_END,
    SOURCE_UEVENTS,
    FIRST_CPU_SOURCE,
    KERNEL_UEVENT_GROUP = 1,
    MODULE_CHECK_MS = 1000,
};

static void *keep_watch(void *argument)
{
    struct lookout *lookout = argument;
    int uevents_fd = lookout->sources[SOURCE_UEVENTS].fd;
    while (TEMP_FAILURE_RETRY(sem_wait(&lookout->orders)) == 0 && !lookout->is_dismissed) {
        poll(lookout->sources, lookout->source_count, uevents_fd < 0 ? MODULE_CHECK_MS : -1);
        while (recv(uevents_fd, &(char){0}, 1, MSG_DONTWAIT) >= 0 || errno == ENOBUFS)
            continue;
        lookout->is_posted = false;
        spur_session_ring_doorbell(lookout->session);
    }
    return NULL;
}

static int open_uevents(void)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENT_GROUP};
    int fd = spur_avoid_standard_streams(
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT));
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    spur_close(fd);
    return -1;
}

static void start(struct lookout *lookout, const struct pump *pump)
{
    lookout->session = &pump->catalog->recorder->session;
    lookout->source_count = FIRST_CPU_SOURCE + pump->cpus.count;
    if (!(lookout->sources = calloc(lookout->source_count, sizeof *lookout->sources)))
        return;
    int end_fd = spur_avoid_standard_streams(eventfd(0, EFD_CLOEXEC));
    lookout->sources[SOURCE_END] = (struct pollfd){end_fd, POLLIN, 0};
    lookout->sources[SOURCE_UEVENTS] = (struct pollfd){open_uevents(), POLLIN, 0};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lookout->has_thread = end_fd >= 0 && sem_init(&lookout->orders, 0, 0) == 0 &&
                          pthread_create(&lookout->thread, NULL, keep_watch, lookout) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool lookout_post(struct lookout *lookout, const struct pump *pump)
{
    /* A module may have come since the recorder last looked, so it has to look once more. */
    if (!lookout->session) {
        start(lookout, pump);
        return false;
    }
    if (!lookout->has_thread || lookout->is_posted)
        return lookout->has_thread;
    for (size_t i = 0; i < pump->cpus.count; i++)
        lookout->sources[FIRST_CPU_SOURCE + i] =
            (struct pollfd){pump_source_of(pump, i), POLLIN, 0};
    lookout->is_posted = true;
    return sem_post(&lookout->orders) == 0;
}

void lookout_dismiss(struct lookout *lookout)
{
    if (lookout->has_thread) {
        lookout->is_dismissed = true;
        sem_post(&lookout->orders);
        eventfd_write(lookout->sources[SOURCE_END].fd, 1);
        pthread_join(lookout->thread, NULL);
    }
    for (size_t i = 0; lookout->sources && i < FIRST_CPU_SOURCE; i++)
        spur_close(lookout->sources[i].fd);
    free(lookout->sources);
    lookout->sources = NULL;
    lookout->has_thread = false;
}
