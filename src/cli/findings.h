/* What spur why and spur diff have found, in words. Control characters in names are escaped. */
#ifndef SPUR_CLI_FINDINGS_H
#define SPUR_CLI_FINDINGS_H

#include "query/why/why.h"

/* What the words are made from. */
struct telling {
    const struct why *why;
    struct folding *folding;
};

static inline struct place_names telling_names(struct telling telling)
{
    return (struct place_names){&telling.why->inquiries.paths, &telling.folding->classes};
}

/* As "db:save > fdatasync". Returns whether one place has half of that time. */
bool put_main_place(struct buffer *out, struct telling telling, const char *before,
                    const struct place_times *places, uint64_t total_ns);

/* As "hog (42)". */
void put_thread(struct buffer *out, struct telling telling, uint32_t index, int64_t time_ns);

/* As "waiting for a CPU that hog (42) had, in fdatasync". */
void put_cause(struct buffer *out, struct telling telling, const struct cause *cause,
               int64_t time_ns);

/* As "interrupts had its CPU, mostly those of the network". */
void put_interrupts(struct buffer *out, const struct account *account);

/* Sentences, each with a line feed: the main cause of one span's time, and what lay behind that. */
void put_finding(struct buffer *out, struct telling telling, const struct inquiry *inquiry);

/* Likewise, how the slow spans of a name differ from the others. */
void put_differences(struct buffer *out, const struct why_name *name);

/* Likewise, how one of the explained spans differs from typical ones. */
void put_own_differences(struct buffer *out, struct telling telling, const struct inquiry *inquiry);

/* As "14 ms more in fdatasync, and 13 ms more waiting for a CPU". Returns whether there is any. */
bool put_contrast(struct buffer *out, const char *before, const struct contrast *contrast);

/* The members "child" and "wait", whose means go by those two keys. */
void put_json_contrast(struct buffer *out, const struct contrast *contrast,
                       const char *const keys[2]);

#endif
