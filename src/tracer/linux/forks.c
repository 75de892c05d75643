#include "tracer/linux/forks.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_TRIES = 16
};

void spur_forks_add_self(struct session_header *header)
{
    int32_t id = getpid();
    for (int i = 0; i < MOST_TRIES; i++) {
        _Atomic int32_t *place = &header->forks[(id + i) % SESSION_MOST_FORKS];
        int32_t other = *place;
        if ((other <= 0 || (kill(other, 0) != 0 && errno == ESRCH)) &&
            atomic_compare_exchange_strong(place, &other, id))
            return;
    }
}

/* Unlike a signal, this tells a zombie from a process that runs. */
static bool is_running(int32_t id)
{
    struct pollfd process = {.fd = syscall(SYS_pidfd_open, id, 0), .events = POLLIN};
    bool runs = process.fd >= 0 && poll(&process, 1, 0) == 0;
    spur_close(process.fd);
    return runs;
}

int32_t spur_forks_find(const struct session_header *header, bool wants_daemon)
{
    for (size_t i = 0; i < SESSION_MOST_FORKS; i++) {
        int32_t id = header->forks[i];
        if (id > 0 && id != getpid() && is_running(id) &&
            (!wants_daemon || getsid(id) != getsid(0)))
            return id;
    }
    return 0;
}
