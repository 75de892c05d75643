/* Opens the viewer's address in the user's browser. */
#ifndef SPUR_VIEWER_LAUNCHING_H
#define SPUR_VIEWER_LAUNCHING_H

#include "viewer/address.h"

/* Whether the command runs on a terminal of the user's own desktop. */
bool launching_is_wanted(void);

/*
 * Any user can read a command line, so the browser gets the name of a private page that leads to
 * the address. Returns that name, for launching_end(); or NULL with the error.
 */
char *launching_start(const struct viewer_address *address, struct spur_error *error);

/* Removes the page. Accepts NULL. */
void launching_end(char *path);

#endif
