#include "viewer/address.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define URL_START "http://127.0.0.1:"

bool address_make_token(struct viewer_address *address, struct spur_error *error)
{
    uint8_t random[TOKEN_SIZE / 2];
    if (*address->token)
        return true;
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return fail_errno(error, "cannot make a token");
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(address->token + 2 * i, 3, "%02x", random[i]);
    return true;
}

void address_spell(const struct viewer_address *address, char url[URL_BYTES])
{
    snprintf(url, URL_BYTES, URL_START "%u/%s/", address->port, address->token);
}

static bool parse(const char *url, struct viewer_address *address)
{
    if (strncmp(url, URL_START, strlen(URL_START)) != 0)
        return false;
    char *rest;
    unsigned long port = strtoul(url + strlen(URL_START), &rest, 10);
    if (!port || port > UINT16_MAX || *rest++ != '/' ||
        strspn(rest, "0123456789abcdef") != TOKEN_SIZE || strcmp(rest + TOKEN_SIZE, "/\n") != 0)
        return false;
    address->port = address->port ? address->port : (uint16_t)port;
    memcpy(address->token, rest, TOKEN_SIZE);
    return true;
}

/* Whoever can read the token, or choose it, can read the traces. */
static bool check_privacy(int fd, const char *path, struct spur_error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "%s", path);
    return (S_ISREG(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 077)) ||
           fail(error, SPUR_EIO,
                "%s: the address must be in a file that only you can use; name a new one", path);
}

bool address_load(struct viewer_address *address, const char *path, struct spur_error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "%s", path);
    char url[URL_BYTES] = "";
    ssize_t size = 0;
    bool is_loaded =
        check_privacy(fd, path, error) &&
        ((size = file_read_at(fd, url, sizeof url - 1, 0)) >= 0 || fail_errno(error, "%s", path)) &&
        (!size || parse(url, address) ||
         fail(error, SPUR_EIO, "%s: this is no address of the viewer; name a new file", path));
    close(fd);
    return is_loaded;
}

bool address_save(const struct viewer_address *address, const char *path, struct spur_error *error)
{
    char url[URL_BYTES];
    address_spell(address, url);
    int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "%s", path);
    bool is_saved = check_privacy(fd, path, error) &&
                    (dprintf(fd, "%s\n", url) > 0 || fail_errno(error, "%s", path));
    close(fd);
    return is_saved;
}
