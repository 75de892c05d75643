/* Starts ./static, ./dynamic or ./junk in the way that its argument names. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

static char *words[] = {"child", NULL}, *nothing[] = {NULL};

static int run_loader(char *option, char *value, char *program)
{
    const struct link_map *loader = _r_debug.r_map;
    while (loader->l_addr != getauxval(AT_BASE))
        loader = loader->l_next;
    return execl(loader->l_name, "ld.so", option, value, program, NULL);
}

/* From the folder above, where ./static is no program. */
static int spawn_back(int by_descriptor)
{
    posix_spawn_file_actions_t actions;
    char *home = getcwd(NULL, 0);
    pid_t id;
    int status;
    posix_spawn_file_actions_init(&actions);
    if (by_descriptor) {
        posix_spawn_file_actions_addopen(&actions, 20, home, O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, 20, 21);
        posix_spawn_file_actions_addfchdir_np(&actions, 21);
    } else {
        posix_spawn_file_actions_addchdir_np(&actions, home);
    }
    int failed = chdir("..") || posix_spawn(&id, "./static", &actions, NULL, words, environ) ||
                 waitpid(id, &status, 0) != id || status || access(home, F_OK) ||
                 access("static", F_OK) == 0;
    free(home);
    return failed;
}

static void use_all_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    while (dup(STDERR_FILENO) >= 0)
        continue;
}

static int start_after_vfork(const char *path)
{
    int status;
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
    pid_t id = vfork();
    if (id == 0)
        _exit(execv(path, words));
    return waitpid(id, &status, 0) != id || status;
}

/* More often than the recorder's socket has room for. */
static int fail_late(void)
{
    static char word[1 << 20];
    memset(word, 'x', sizeof word - 1);
    for (int i = 0; i < 20; i++)
        if (execve("junk", words, nothing) == 0 || errno != ENOEXEC ||
            execl("static", word, NULL) == 0 || errno != E2BIG ||
            syscall(SYS_execve, "junk", words, nothing) == 0 || errno != ENOEXEC)
            return 1;
    return 0;
}

static int expand(const char *text)
{
    wordexp_t result;
    clearenv();
    return wordexp(text, &result, 0);
}

int main(int count, char **arguments)
{
    const char *how = arguments[count - 1];
#define WAY(name, start)        \
    if (strcmp(how, name) == 0) \
    return (int)(start)
    WAY("call-dynamic", syscall(SYS_execve, "dynamic", words, environ));
    WAY("call-bare", syscall(SYS_execve, "dynamic", words, nothing));
    WAY("call-at", syscall(SYS_execveat, open(".", O_PATH), "static", words, environ, 0));
    WAY("loader-static", run_loader("--argv0", "./dynamic", "./static"));
    WAY("loader-dynamic", run_loader("--argv0", "./static", "./dynamic"));
    WAY("chdir", spawn_back(0));
    WAY("fchdir", spawn_back(1));
    WAY("full", (use_all_descriptors(), execv("static", words)));
    WAY("full-vfork", (use_all_descriptors(), start_after_vfork("static")));
    WAY("full-late", (use_all_descriptors(), fail_late()));
    WAY("late", fail_late());
    WAY("late-then-static", fail_late() || execv("static", words));
    WAY("quoted", expand("'$(./dynamic)' \\`a $((1 + 2))"));
    WAY("substituted", expand("'a' \"$(./dynamic)\""));
    return 2;
}
