#include "base/audience.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* It can shut out or let in anybody, whatever the mode says. */
static bool has_access_list(const char *path)
{
    return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

/* The rights are given as the bits for others. */
static void narrow(struct audience *audience, const char *path, const struct stat *status,
                   mode_t rights)
{
    bool lets_others = (status->st_mode & rights) == rights;
    bool lets_group = (status->st_mode >> 3 & rights) == rights;
    if (audience->kind == AUDIENCE_OWNER)
        return;
    if (!lets_group || has_access_list(path) ||
        (!lets_others && audience->kind == AUDIENCE_GROUP && audience->group != status->st_gid))
        audience->kind = AUDIENCE_OWNER;
    else if (!lets_others)
        *audience = (struct audience){AUDIENCE_GROUP, status->st_gid};
}

void audience_narrow(struct audience *audience, const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    /* What came through a pipe has no path. */
    if (audience->kind == AUDIENCE_OWNER || !realpath(path, real) || stat(real, &status) < 0) {
        audience->kind = AUDIENCE_OWNER;
        return;
    }
    narrow(audience, real, &status, S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH);
    for (char *slash; (slash = strrchr(real, '/')) && slash > real;) {
        *slash = '\0';
        if (stat(real, &status) < 0)
            audience->kind = AUDIENCE_OWNER;
        narrow(audience, real, &status, S_IXOTH);
    }
}

void audience_narrow_to_entry(struct audience *audience, const char *path)
{
    struct stat status;
    if (audience->kind != AUDIENCE_OWNER && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        narrow(audience, path, &status, S_IROTH);
    else
        audience_narrow(audience, path);
}

mode_t audience_mode(struct audience audience)
{
    return audience.kind == AUDIENCE_ANYBODY ? 0777 : audience.kind == AUDIENCE_GROUP ? 0770 : 0700;
}

bool audience_suits(struct audience audience, const char *path)
{
    struct stat status;
    return audience.kind != AUDIENCE_GROUP ||
           (stat(path, &status) == 0 && status.st_gid == audience.group && !has_access_list(path));
}
