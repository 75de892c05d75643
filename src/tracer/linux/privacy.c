#include "tracer/linux/privacy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/system.h"

enum {
    FILE_MODE = 0600,
    DIRECTORY_MODE = 0700,
    GROUP_MAY_ENTER = 0050,
    ALL_MAY_PASS = 0111,
    MODE_BITS = 07777,
};

struct owner {
    uid_t user;
    gid_t group;
};

static bool read_id(const char *variable, unsigned *id)
{
    const char *text = secure_getenv(variable);
    if (!text || *text < '0' || *text > '9')
        return false;
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    *id = (unsigned)number;
    return !*end && number < UINT_MAX;
}

static bool find_sudo_user(struct owner *owner)
{
    return geteuid() == 0 && read_id("SUDO_UID", &owner->user) && owner->user != 0 &&
           read_id("SUDO_GID", &owner->group);
}

static bool set_owner(int fd, struct owner owner)
{
    return fchown(fd, owner.user, owner.group) == 0;
}

static bool is_empty(int directory_fd)
{
    int fd = spur_open(directory_fd, ".", O_RDONLY | O_DIRECTORY, 0);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        spur_close(fd);
        return false;
    }
    const struct dirent *entry;
    while ((entry = readdir(directory)) &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            strcmp(entry->d_name, REPLACED_TRACE) == 0))
        continue;
    bool empty = !entry;
    closedir(directory);
    return empty;
}

/* Root's umask must not shut the user out of the way to their trace. */
static void open_the_way(const char *path)
{
    struct stat status;
    int fd = spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fd >= 0 && is_empty(fd) && fstat(fd, &status) == 0)
        fchmod(fd, (status.st_mode & MODE_BITS) | ALL_MAY_PASS);
    spur_close(fd);
}

void spur_private_make_parents(const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (!slash[strspn(slash, "/")])
            break;
        *slash = '\0';
        if (mkdir(parent, 0777) == 0 && find_sudo_user(&(struct owner){0}))
            open_the_way(parent);
        *slash = '/';
    }
}

static void take(int fd, struct tenure *tenure)
{
    struct stat status;
    if (!is_empty(fd) || fstat(fd, &status) != 0)
        return;
    *tenure = (struct tenure){true, tenure->was_made, status.st_uid, status.st_gid,
                              status.st_mode & MODE_BITS};
    struct owner sudo;
    bool lets_in = find_sudo_user(&sudo) && set_owner(fd, (struct owner){0, sudo.group});
    fchmod(fd, DIRECTORY_MODE | (lets_in ? GROUP_MAY_ENTER : 0));
    /* Until now its owner could add to it. */
    if (!is_empty(fd))
        spur_private_give_back(fd, tenure);
}

int spur_private_open_directory(int parent_fd, const char *path, struct tenure *tenure)
{
    *tenure = (struct tenure){.was_made = mkdirat(parent_fd, path, DIRECTORY_MODE) == 0};
    if (!tenure->was_made && errno != EEXIST)
        return -1;
    /* Only the user's own path may be a link. */
    bool may_follow = parent_fd == AT_FDCWD && !tenure->was_made;
    int fd = spur_open(parent_fd, path, O_RDONLY | O_DIRECTORY | (may_follow ? 0 : O_NOFOLLOW), 0);
    if (fd < 0)
        return -1;
    /* Some file systems cannot lock a directory. Writing works there all the same. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        spur_close(fd);
        errno = EWOULDBLOCK;
        return -1;
    }
    take(fd, tenure);
    return fd;
}

void spur_private_hand_over(int fd, struct tenure *tenure)
{
    struct owner sudo;
    bool is_under_sudo = tenure->is_taken && find_sudo_user(&sudo);
    tenure->is_taken = false;
    if (!is_under_sudo)
        return;
    /* One that was there already keeps its owner: root may trust what it finds in it. */
    if (!tenure->was_made && tenure->user != sudo.user)
        set_owner(fd, (struct owner){tenure->user, sudo.group});
    else if (set_owner(fd, sudo))
        fchmod(fd, DIRECTORY_MODE);
}

void spur_private_give_back(int fd, struct tenure *tenure)
{
    if (!tenure->is_taken)
        return;
    tenure->is_taken = false;
    set_owner(fd, (struct owner){tenure->user, tenure->group});
    fchmod(fd, tenure->mode);
}

int spur_private_open_file(int directory_fd, const char *name, int flags)
{
    flags |= O_WRONLY | O_NOFOLLOW;
    int fd = spur_open(directory_fd, name, flags | O_CREAT | O_EXCL, FILE_MODE);
    if (fd < 0)
        return errno == EEXIST && !(flags & O_EXCL) ? spur_open(directory_fd, name, flags, 0) : -1;
    struct owner sudo;
    fchmod(fd, FILE_MODE);
    if (find_sudo_user(&sudo))
        set_owner(fd, sudo);
    return fd;
}
