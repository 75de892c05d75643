/* The unfinished outputs and scratch directories of this process, for a signal handler to remove.
 */
#ifndef SPUR_BASE_DRAFTS_H
#define SPUR_BASE_DRAFTS_H

/* Add a path before making it. The text must last until it is dropped. Any thread may call these.
 */
void drafts_add(const char *path);
void drafts_drop(const char *path);

/* For a handler that then ends the process. Meanwhile the two above do not return. */
void drafts_remove_all(void);

#endif
