/* Formats that Spur knows of, but does not read. */
#ifndef SPUR_FORMATS_UNREAD_H
#define SPUR_FORMATS_UNREAD_H

/* Says what the file or directory is, and how to make it readable. NULL if it is none of them. */
const char *unread_advice(const char *path);

#endif
