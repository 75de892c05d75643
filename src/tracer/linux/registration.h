/* Starts the tracer when the first module is loaded, and takes in each module's sites. */
#ifndef SPUR_TRACER_LINUX_REGISTRATION_H
#define SPUR_TRACER_LINUX_REGISTRATION_H

#include "tracer/linux/class_table.h"

/* A site's index is its class's ID in the mailbox, or this if there was no room for it there. */
enum {
    INDEX_WITHOUT_CLASS = CLASS_TABLE_IDS
};

/* A declaration's level may have a shade too, as a multiple of this. */
enum {
    SITE_SHADE = 16
};

/* False if the tracer could not start. Keeps errno. */
bool spur_register_sites(struct spur_site *begin, struct spur_site *end,
                         const struct spur_site_state *states,
                         const struct spur_site_state *states_end);

/* Safe in signal handlers, and keeps errno. */
uint32_t spur_register_late_site(struct spur_site *site);

/* A log statement of C++ may be reached before its own constructor has run. */
static inline uint32_t site_index(struct spur_site *site)
{
    /* Pairs with the store in give_class(). */
    uint32_t index = __atomic_load_n(&site->index, __ATOMIC_ACQUIRE);
    return index ? index : spur_register_late_site(site);
}

#endif
