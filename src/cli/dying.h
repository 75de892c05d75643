/* Lets no signal that can be caught end the command before its drafts (base/drafts.h) are gone. */
#ifndef SPUR_CLI_DYING_H
#define SPUR_CLI_DYING_H

/* Catches those that would end it and have no handler. */
void dying_prepare(void);

/* Removes the drafts, and ends as that signal would have. It is safe in a handler. */
void dying_of(int number);

#endif
