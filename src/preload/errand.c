#include "preload/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIDE_STACK_BYTES = 128 << 10,
    FREED_DESCRIPTORS = 5, /* the tracer avoids the first three, and one may be needed */
};

/* No function reads an action back, so this is how glibc has them. */
struct action {
    enum {
        ACTION_DUP2 = 1,
        ACTION_OPEN,
        ACTION_CHDIR,
        ACTION_FCHDIR,
    } kind;
    union {
        int fds[2];
        const char *directory;
        struct {
            int fd;
            const char *path;
            int flags;
            mode_t mode;
        } open;
    } of;
};

/* Returns how many there are up to the last change of directory. */
static int find_actions(const struct start *start, const struct action **actions)
{
    int count = 0;
    *actions = NULL;
#ifdef __GLIBC__
    if (start->actions) {
        *actions = (const struct action *)start->actions->__actions;
        count = start->actions->__used;
    }
#else
    (void)start;
#endif
    while (count && (*actions)[count - 1].kind != ACTION_CHDIR &&
           (*actions)[count - 1].kind != ACTION_FCHDIR)
        count--;
    return count;
}

/* No file is really opened, so none is made or emptied again. */
static bool repeat_action(const struct action *action)
{
    if (action->kind == ACTION_DUP2)
        dup2(action->of.fds[0], action->of.fds[1]);
    if (action->kind == ACTION_OPEN) {
        close(action->of.open.fd);
        int fd = open(action->of.open.path, O_PATH);
        if (fd >= 0 && fd != action->of.open.fd) {
            dup2(fd, action->of.open.fd);
            close(fd);
        }
    }
    return action->kind == ACTION_CHDIR
               ? chdir(action->of.directory) == 0
               : action->kind != ACTION_FCHDIR || fchdir(action->of.fds[0]) == 0;
}

struct errand {
    const struct start *start;
    void (*work)(void *context);
    void *context;
};

static int carry_out(void *argument)
{
    const struct errand *errand = argument;
    const struct action *actions;
    int count = find_actions(errand->start, &actions);
    for (int i = 0; i < count && repeat_action(&actions[i]);)
        i++;
    for (int fd = 0; fd < FREED_DESCRIPTORS; fd++)
        if (fd != errand->start->fd)
            close(fd);
    errand->work(errand->context);
    return 0;
}

/*
 * On a thread that has its own descriptors and directory, while this one sleeps. The C library does
 * not know of it, so it must not take a signal or be cancelled.
 */
static bool run_aside(struct errand *errand)
{
    char *stack = mmap(NULL, SIDE_STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return false;
    sigset_t all, mask;
    int cancel_state;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool has_run = clone(carry_out, stack + SIDE_STACK_BYTES,
                         CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK, errand) > 0;
    munmap(stack, SIDE_STACK_BYTES);
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return has_run;
}

static bool has_free_descriptor(void)
{
    int fd = open("/", O_PATH | O_CLOEXEC);
    int high = fd < 0 || fd > STDERR_FILENO ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (high >= 0 && high != fd)
        close(high);
    if (fd >= 0)
        close(fd);
    return high >= 0;
}

void errand_run(const struct start *start, void (*work)(void *context), void *context)
{
    int saved_errno = errno;
    const struct action *actions;
    if ((!find_actions(start, &actions) && has_free_descriptor()) ||
        !run_aside(&(struct errand){start, work, context}))
        work(context);
    errno = saved_errno;
}
