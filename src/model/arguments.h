/* The names under which the rest of an event goes, in formats that have only a list of fields. */
#ifndef SPUR_MODEL_ARGUMENTS_H
#define SPUR_MODEL_ARGUMENTS_H

#define CONTEXT_PREFIX "context."
#define EVENT_PREFIX "event."
#define FIELD_PREFIX "fields." /* only for a name that starts with one of these three */
#define FOLLOWED_ARGUMENT "event.followed_pid"
#define LEVEL_ARGUMENT "event.level"
#define MESSAGE_ARGUMENT "event.message"
#define PHASE_ARGUMENT "event.phase"
#define SOURCE_ARGUMENT "event.source"

#endif
