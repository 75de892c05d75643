#include "record/launch.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/linux/missed.h"

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
    GRACE_CHECKS = 100,
    GRACE_PAUSE_US = 10 * 1000,
    QUIET_CHECKS = 100,
    QUIET_PAUSE_US = 1000,
};

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/* For the handler. */
static struct launch *running;
static sigset_t original_mask;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    /* Servers take these two as orders, and go on. */
    if (number != SIGUSR1 && number != SIGUSR2)
        running->interrupted = true;
    /* The terminal sends its keys to the command too, but a hang-up maybe only to us. */
    bool command_has_it = info->si_code == SI_KERNEL && number != SIGHUP;
    if (running->command_ended && running->recorder.stop_wanted)
        running->recorder.gives_up = true;
    else if (running->command_ended)
        spur_recorder_stop(&running->recorder);
    else if (!command_has_it)
        kill(running->command_id, number);
    errno = saved_errno;
}

static sigset_t ending_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaddset(&set, ending_signals[i]);
    return set;
}

void launch_prepare(void)
{
    sigset_t held = ending_set();
    /* These stay blocked: a failed write is handled where it happens, and a missed program last. */
    sigaddset(&held, SIGXFSZ);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, MISSED_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &held, &original_mask);
    /* If it were ignored, the command's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
}

static void catch_signals(struct launch *launch)
{
    running = launch;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction before;
        if (sigaction(ending_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    }
    sigset_t set = ending_set();
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* Each child is reaped only once its end has been noted, since its ID is then free for reuse. */
static void *reap_children(void *argument)
{
    struct launch *launch = argument;
    for (siginfo_t end;;) {
        if (waitid(P_ALL, 0, &end, WEXITED | WNOWAIT) != 0) {
            if (errno == EINTR)
                continue;
            return NULL;
        }
        int signal_number = end.si_code == CLD_EXITED ? 0 : end.si_status;
        if (end.si_pid == launch->follower->id)
            launch->follower->status = W_EXITCODE(signal_number ? 0 : end.si_status, signal_number);
        bool is_command = end.si_pid == launch->command_id && !launch->command_ended;
        if (is_command) {
            launch->fatal_signal = signal_number;
            launch->status = end.si_status + (signal_number ? STATUS_SIGNAL_BASE : 0);
            launch->command_ended = true;
        }
        waitpid(end.si_pid, NULL, 0);
        if (is_command)
            spur_futex_wake_all(&launch->command_ended);
    }
}

static bool has_descendants(void *argument)
{
    const struct launch *launch = argument;
    return descendants_exist(&launch->descendants);
}

static void *stop_after_command(void *argument)
{
    struct launch *launch = argument;
    struct recorder *recorder = &launch->recorder;
    launch_await_command(launch);
    if (launch->interrupted) {
        /* The signal has probably reached the command's children too, and they are ending. */
        for (int i = 0; i < GRACE_CHECKS && spur_recorder_has_members(recorder); i++)
            usleep(GRACE_PAUSE_US);
    } else {
        /* Most of what a command leaves ends at once, and is not worth a line. */
        for (int i = 0; i < QUIET_CHECKS && has_descendants(launch); i++)
            usleep(QUIET_PAUSE_US);
        if (!recorder->session.header->ended &&
            (spur_recorder_has_members(recorder) || has_descendants(launch)))
            launch->on_survivors();
        spur_recorder_await_members(recorder, has_descendants, launch);
    }
    spur_recorder_stop(recorder);
    return NULL;
}

/* We may be under another recorder, whose session the command then joins too. */
static bool name_session(const char *path)
{
    const char *outer = getenv(SESSION_VARIABLE);
    char *paths;
    if (asprintf(&paths, "%s%s%s", outer ? outer : "", outer && *outer ? ":" : "", path) < 0)
        return false;
    bool named = setenv(SESSION_VARIABLE, paths, true) == 0;
    free(paths);
    return named;
}

/* These four return 0 or an errno. */

static int spawn_plainly(struct launch *launch, char *const *command)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(&launch->command_id, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

/* posix_spawn() has no place for code of ours between the fork and the exec. */
static int spawn_with_hook(struct launch *launch, char *const *command)
{
    static volatile int cause;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t id = vfork();
    if (id == 0) {
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
        if (launch->before_exec())
            execvp(command[0], command);
        cause = errno;
        _exit(STATUS_CANNOT_RUN);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (id < 0)
        return errno;
    if (cause)
        waitpid(id, NULL, 0);
    launch->command_id = id;
    return cause;
}

static int spawn(struct launch *launch, char *const *command)
{
    if (!name_session(launch->recorder.session.path))
        return errno;
    launch->missed.socket_fd = spur_missed_listen();
    descendants_adopt(&launch->descendants);
    return (launch->before_exec ? spawn_with_hook : spawn_plainly)(launch, command);
}

static int start_thread(void *(*run)(void *), struct launch *launch)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run, launch);
    if (!cause)
        pthread_detach(thread);
    return cause;
}

/* Without its threads the recording could not tell when to end, so it ends now. */
static void watch(struct launch *launch)
{
    descendants_exclude(&launch->descendants, launch->follower->id);
    int cause = start_thread(stop_after_command, launch);
    if (!cause && !(cause = start_thread(reap_children, launch)))
        return;
    kill(launch->command_id, SIGKILL);
    spur_transcript_note_fault(&launch->recorder.transcript, "cannot start a thread: %s",
                               strerror(cause));
    launch->command_ended = true;
    spur_recorder_stop(&launch->recorder);
}

bool launch_run(struct launch *launch, char *const *command, struct spur_error *error)
{
    int cause = spawn(launch, command);
    if (cause) {
        spur_recorder_cancel(&launch->recorder);
        launch->status = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        errno = cause;
        return fail_errno(error, "cannot run %s", command[0]);
    }
    spur_recorder_set_command_id(&launch->recorder, launch->command_id);
    launch->on_start();
    watch(launch);
    missed_programs_collect(&launch->missed);
    catch_signals(launch);
    spur_recorder_run(&launch->recorder);
    return true;
}

int launch_await_command(struct launch *launch)
{
    while (!launch->command_ended)
        spur_futex_wait(&launch->command_ended, false, NULL);
    return launch->status;
}

void launch_stop_on_signals(struct launch *launch)
{
    launch->command_ended = true;
    catch_signals(launch);
}
