/* Serves the page and its requests on loopback, to those who know a random token. */
#ifndef SPUR_VIEWER_SERVER_H
#define SPUR_VIEWER_SERVER_H

#include "viewer/address.h"
#include "viewer/scene.h"

struct server;

/* Until it has a scene, it answers that it is opening the inputs. */
struct server *server_start(const struct viewer_address *address, struct spur_error *error);

const struct viewer_address *server_address(const struct server *server);

/* Takes over the caller's use of the scene, and lets go of the one before. */
void server_show(struct server *server, struct scene *scene);

/* Whether the page should expect further scenes. */
void server_set_live(struct server *server, bool is_live);

/* Cancels all requests, and waits for them. Accepts NULL. */
void server_stop(struct server *server);

#endif
