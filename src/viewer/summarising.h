/* The passes that make a scene's summary, or add to the summary of the scene before. */
#ifndef SPUR_VIEWER_SUMMARISING_H
#define SPUR_VIEWER_SUMMARISING_H

#include "viewer/scene.h"

/*
 * Loads the summary from the cache, or starts a thread that makes it. `before` is the scene of the
 * same inputs before they grew, or NULL. It must be summarised, and then so is this one on return.
 * `news` has a window on what is new since then in each stream, or is NULL.
 */
bool scene_summarise(struct scene *scene, struct scene *before, const struct stream_window *news,
                     struct spur_error *error);

/* Accepts NULL. */
void summariser_free(struct summariser *summariser);

#endif
