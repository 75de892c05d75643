/*
 * Where CTF metadata keeps an event class's annotations. In the two JSON dialects they are members
 * of the attribute namespace CTF_OWN_NAMESPACE:
 *
 *     {"version": 1, "phase": "begin", "format": "took %d", "file": "a.c", "line": 7,
 *      "function": "main", "state": "a/b = field/c", "meanings": "0:counter,2:q15,3:complex"}
 *
 * In CTF 1.8, where Babeltrace warns of any attribute that it does not know, the same keys are the
 * query of model.emf.uri, with percent escapes: "spur:1?phase=begin&format=took%20%25d".
 *
 * Every key may be absent, and unknown ones are passed over. Another version is not read at all.
 */
#ifndef SPUR_FORMATS_CTF_CARRIER_H
#define SPUR_FORMATS_CTF_CARRIER_H

#include "base/json_tree.h"
#include "model/event.h"

/* Either source may be NULL. The texts go into the arena. False without memory. */
bool carrier_read(const struct json_value *own_attributes, const char *uri, struct arena *arena,
                  struct annotations *annotations);

bool carrier_is_needed(const struct annotations *annotations);

/* NULL for a URI that is only a carrier. */
const char *carrier_foreign_uri(const char *uri);

void carrier_put_uri(struct buffer *out, const struct annotations *annotations);

/* The members of the namespace, with no braces. */
void carrier_put_members(struct buffer *out, const struct annotations *annotations);

#endif
