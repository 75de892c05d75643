/*
 * What Spur knows of a record outside its context, and an output would lose: which records are one
 * span, and whose they are. It is added under the names by which the model reads it back.
 */
#ifndef SPUR_QUERY_ADDED_CONTEXT_H
#define SPUR_QUERY_ADDED_CONTEXT_H

#include "model/writer.h"

struct added_context;

/* Whether what is added depends on earlier records, so that one object must see them all. */
bool added_context_needs_order(const struct sink_format *sink, const struct write_request *request);

/* NULL without memory. */
struct added_context *added_context_new(const struct sink_format *sink,
                                        const struct write_request *request);

/* Accepts NULL. */
void added_context_free(struct added_context *added);

/*
 * Returns the record or a fuller one, which lasts until the next call. No two records of an output
 * may have one number. NULL without memory.
 */
const struct record *added_context_apply(struct added_context *added, const struct record *record,
                                         uint64_t number);

#endif
