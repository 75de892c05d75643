/*
 * A traced program can truncate the session's file, and a file with a name cannot be sealed. So the
 * recorder catches SIGBUS, gives the file its size back, and goes on with the zeroes that it then
 * reads, as after any other scribbling.
 */
#include "tracer/linux/guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/memory.h"

static int guarded_fd = -1;
static off_t whole_bytes;
static size_t page_bytes;
static _Atomic bool was_cut;

static bool restore_size(void)
{
    struct stat status;
    if (fstat(guarded_fd, &status) != 0 || status.st_size >= whole_bytes)
        return false;
    was_cut = true;
    return ftruncate(guarded_fd, whole_bytes) == 0;
}

/* The recorder maps no other file that can shrink. */
static bool mend(char *address)
{
    char *page = address - (uintptr_t)address % page_bytes;
    was_cut = true;
    restore_size();
    /* The file's own page is better, since threads sleep on it. A full /dev/shm has none. */
    return spur_populate(page, page_bytes) ||
           mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                -1, 0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (info->si_code != BUS_ADRERR || !mend(info->si_addr)) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

void spur_guard_begin(int session_fd, uint64_t size_bytes)
{
    guarded_fd = session_fd;
    whole_bytes = size_bytes;
    page_bytes = getpagesize();
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    /* Another handler might touch the buffers while SIGBUS is blocked, which is fatal. */
    sigfillset(&action.sa_mask);
    sigaction(SIGBUS, &action, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

bool spur_guard_saw_cut(void)
{
    restore_size();
    return was_cut;
}
