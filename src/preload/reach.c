#include "preload/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* As in Linux. */
    SCRIPT_LINE_BYTES = 256,
    DEEPEST_SCRIPT = 4,
    SIDE_STACK_BYTES = 128 << 10,
    FREED_DESCRIPTORS = 5, /* the tracer avoids the first three, and one may be needed */
};

/* The loader takes the last. */
bool reach_is_in_environment(char *const *variables)
{
    static const char prefix[] = "LD_PRELOAD=";
    bool is_there = false;
    for (; variables && *variables; variables++)
        if (strncmp(*variables, prefix, strlen(prefix)) == 0)
            is_there = strstr(*variables, PRELOAD_NAME);
    return is_there;
}

/* Of a file that names no loader. A static program that can lie anywhere says that it is one. */
static bool is_shared_object(const char *file, size_t size_bytes, const ElfW(Phdr) * dynamic)
{
    ElfW(Dyn) entry;
    for (size_t at = dynamic->p_offset; at <= size_bytes - sizeof entry; at += sizeof entry) {
        memcpy(&entry, file + at, sizeof entry);
        if (entry.d_tag == DT_NULL)
            return true;
        if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
            break;
    }
    return false;
}

enum linking {
    LINKED_OTHERWISE,
    LINKED_STATICALLY,
    LINKED_AS_LOADER,
};

static enum linking linking_of(const char *file, size_t size_bytes)
{
    const ElfW(Ehdr) *header = (const void *)file;
    if (size_bytes < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0 ||
        header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phoff > size_bytes ||
        header->e_phnum > (size_bytes - header->e_phoff) / sizeof(ElfW(Phdr)))
        return LINKED_OTHERWISE;
    bool is_loader = false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) part;
        memcpy(&part, file + header->e_phoff + i * sizeof part, sizeof part);
        if (part.p_type == PT_INTERP)
            return LINKED_OTHERWISE;
        is_loader |= part.p_type == PT_DYNAMIC && header->e_type == ET_DYN &&
                     is_shared_object(file, size_bytes, &part);
    }
    return is_loader ? LINKED_AS_LOADER : LINKED_STATICALLY;
}

/* The first word after the loader's options. NULL if there is none, or it is only looked at. */
static const char *program_of_loader(char *const *words)
{
    if (!words || !*words)
        return NULL;
    for (words++; *words && strncmp(*words, "--", 2) == 0; words++) {
        const char *option = *words + 2;
        if (strncmp(option, "list", 4) == 0 || strcmp(option, "verify") == 0 ||
            strcmp(option, "help") == 0 || strcmp(option, "version") == 0)
            return NULL;
        /* All others have a value. */
        words += *option && strcmp(option, "inhibit-cache") != 0 && words[1];
    }
    /* It looks for a bare name among the libraries. */
    return *words && strchr(*words, '/') ? *words : NULL;
}

static bool has_something_to_record(const char *file, size_t size_bytes)
{
    const char *sign = strstr(PRELOAD_NAME, "functions") ? "__cyg_profile_func_enter"
                       : strstr(PRELOAD_NAME, "lttng")   ? "lttng_ust_"
                                                         : "";
    return memmem(file, size_bytes, sign, strlen(sign));
}

static enum reach judge(int directory_fd, const char *path, struct start *start, int depth)
{
    struct stat status;
    if (fstatat(directory_fd, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        faccessat(directory_fd, path, X_OK, 0) != 0)
        return REACH_NO_PROGRAM;
    size_t size_bytes = (size_t)status.st_size;
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return REACH_ENOUGH;
    char *file = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0),
         line[SCRIPT_LINE_BYTES] = "";
    close(fd);
    if (file == MAP_FAILED)
        return REACH_ENOUGH;
    memcpy(line, file, size_bytes < sizeof line ? size_bytes : sizeof line - 1);
    enum linking linking = linking_of(file, size_bytes);
    bool is_out = linking == LINKED_STATICALLY && has_something_to_record(file, size_bytes);
    munmap(file, size_bytes);
    if (linking == LINKED_AS_LOADER && (start->program = program_of_loader(start->words)))
        is_out =
            judge(AT_FDCWD, start->program, &(struct start){0}, DEEPEST_SCRIPT) == REACH_STATIC;
    if (strncmp(line, "#!", 2) != 0 || depth == DEEPEST_SCRIPT)
        return is_out ? REACH_STATIC : REACH_ENOUGH;
    line[strcspn(line, "\n")] = '\0';
    char *rest, *interpreter = strtok_r(line + 2, " \t", &rest);
    if (!interpreter)
        return REACH_ENOUGH;
    char *words[] = {interpreter, strtok_r(NULL, " \t", &rest), NULL};
    return judge(AT_FDCWD, interpreter, &(struct start){.words = words}, depth + 1);
}

static enum reach judge_file(struct start *start)
{
    char own[sizeof "/proc/self/fd/-2147483648"];
    struct stat status;
    if (fstatat(start->fd, start->path, &status, AT_EMPTY_PATH) != 0 || !S_ISREG(status.st_mode))
        return REACH_NO_PROGRAM;
    if (*start->path)
        return judge(start->fd, start->path, start, 0);
    snprintf(own, sizeof own, "/proc/self/fd/%d", start->fd);
    return judge(AT_FDCWD, own, start, 0) == REACH_STATIC ? REACH_STATIC : REACH_ENOUGH;
}

enum reach reach_of(struct start *start)
{
    const char *name = start->path;
    if (!start->is_searched || strchr(name, '/'))
        return judge_file(start);
    const char *folders = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    char path[PATH_MAX + 2];
    enum reach reach = REACH_NO_PROGRAM;
    for (size_t size; folders && !reach; folders = folders[size] ? folders + size + 1 : NULL) {
        size = strcspn(folders, ":");
        if (size + strlen(name) >= PATH_MAX)
            continue;
        stpcpy(stpcpy(mempcpy(path, folders, size), size ? "/" : ""), name);
        reach = judge(AT_FDCWD, path, start, 0);
    }
    return reach;
}

/* Standing where the program will */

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

static int run_errand(void *argument)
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
    bool has_run = clone(run_errand, stack + SIDE_STACK_BYTES,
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

void reach_run(const struct start *start, void (*work)(void *context), void *context)
{
    int saved_errno = errno;
    const struct action *actions;
    if ((!find_actions(start, &actions) && has_free_descriptor()) ||
        !run_aside(&(struct errand){start, work, context}))
        work(context);
    errno = saved_errno;
}
