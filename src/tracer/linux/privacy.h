/*
 * Who may read what a recorder or a collector writes: only its owner, whatever the umask.
 *
 * Under sudo the owner is the user who ran it. Files are theirs from the start. A directory stays
 * root's while root writes there, since its owner could swap a file for a link to any other;
 * meanwhile the user's group may enter it. Where a file system has no owners or modes, nothing
 * fails for that.
 */
#ifndef SPUR_TRACER_LINUX_PRIVACY_H
#define SPUR_TRACER_LINUX_PRIVACY_H

#include <stdbool.h>
#include <sys/types.h>

/* How a directory was found. Zeroed, it has not been taken. */
struct tenure {
    bool is_taken;
    bool was_made;
    uid_t user;
    gid_t group;
    mode_t mode;
};

/* Failures show when the directory itself is made. */
void spur_private_make_parents(const char *path);

/*
 * Opens a directory, which it makes if need be, and takes it if it is empty. Returns a descriptor,
 * or -1 with errno: EWOULDBLOCK if another holds its flock(), which is now ours.
 */
int spur_private_open_directory(int parent_fd, const char *path, struct tenure *tenure);

/* These end a tenure: for a directory that has been written, and for one that was not used. */
void spur_private_hand_over(int fd, struct tenure *tenure);
void spur_private_give_back(int fd, struct tenure *tenure);

/* Opens a file to write, which it makes if need be. It follows no link. Returns -1 with errno. */
int spur_private_open_file(int directory_fd, const char *name, int flags);

/* Where `--force` keeps an old trace until the new one is certain. A directory with only this is
 * empty. */
#define REPLACED_TRACE ".replaced"

#endif
