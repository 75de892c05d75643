#include "record/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/own_files.h"

bool follower_make_directory(struct follower *follower, struct spur_error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    snprintf(follower->temporary, sizeof follower->temporary, "%s/spur-live-XXXXXX", folder);
    if (mkdtemp(follower->temporary))
        return true;
    follower->temporary[0] = '\0';
    return fail(error, SPUR_EIO, "%s: cannot make a directory there: %s; give -o DIR", folder,
                strerror(errno));
}

bool follower_start(struct follower *follower, const char *directory, struct spur_error *error)
{
    /* It is to show the events that the command has after Ctrl-C too. It ends when we do. */
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGQUIT);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &held);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const char *words[] = {"spur", "cat", "--follow", "--", directory, NULL};
    errno = posix_spawn(&follower->id, "/proc/self/exe", NULL, &attributes, (char *const *)words,
                        environ);
    posix_spawnattr_destroy(&attributes);
    return !errno || fail_errno(error, "--live: cannot start spur cat");
}

bool follower_finish(struct follower *follower)
{
    int status = 0;
    while (follower->id && waitpid(follower->id, &status, 0) < 0 && errno == EINTR)
        continue;
    status |= follower->status;
    if (follower->temporary[0])
        own_files_remove_directory(AT_FDCWD, follower->temporary);
    return !status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
}
