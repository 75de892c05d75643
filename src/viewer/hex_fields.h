/* Which integers the metadata wants shown in hexadecimal. JSON has only their values. */
#ifndef SPUR_VIEWER_HEX_FIELDS_H
#define SPUR_VIEWER_HEX_FIELDS_H

#include "base/buffer.h"
#include "model/event.h"

/* Appends the member "hex": paths such as "fields.peer.addr", with no step for arrays or variants.
 */
void json_put_hex_fields(struct buffer *out, const struct event_class *class);

#endif
