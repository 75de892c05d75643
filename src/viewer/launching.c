#include "viewer/launching.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/drafts.h"
#include "base/error.h"
#include "base/file.h"

#define EXTENSION ".html"

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

bool launching_is_wanted(void)
{
    return isatty(STDOUT_FILENO) && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) &&
           !is_set("SSH_CONNECTION") && !is_set("SUDO_USER");
}

/* Returns 0, or the number of the error. The browser must outlive a Ctrl-C on this terminal. */
static int open_page(char *path)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int number = 0;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !number; fd++)
        number = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    number = number ? number
                    : posix_spawnp(&(pid_t){0}, "xdg-open", &actions, &attributes,
                                   (char *[]){(char *)"xdg-open", path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

char *launching_start(const struct viewer_address *address, struct spur_error *error)
{
    const char *directory =
        is_set("XDG_RUNTIME_DIR") ? getenv("XDG_RUNTIME_DIR") : file_temporary_directory();
    char url[URL_BYTES], *path;
    address_spell(address, url);
    if (asprintf(&path, "%s/spur-view-XXXXXX" EXTENSION, directory) < 0)
        return (void)fail_memory(error), NULL;
    int fd = mkostemps(path, (int)strlen(EXTENSION), O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "%s", directory);
        free(path);
        return NULL;
    }
    drafts_add(path);
    bool is_open =
        (dprintf(fd, "<!doctype html><meta http-equiv=refresh content=\"0;url=%s\">\n", url) > 0 ||
         fail_errno(error, "%s", path)) &&
        ((errno = open_page(path)) == 0 || fail_errno(error, "xdg-open"));
    close(fd);
    if (!is_open)
        launching_end(path);
    return is_open ? path : NULL;
}

void launching_end(char *path)
{
    if (!path)
        return;
    unlink(path);
    drafts_drop(path);
    free(path);
}
