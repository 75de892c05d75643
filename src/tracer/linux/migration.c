#include "tracer/linux/migration.h"

#include <string.h>

#define SESSION_MAGIC_1_0 "SpurShm\2"
#define RING_MAGIC_1_0 "SpurRng\2"

bool spur_migrate_header(struct session *session, struct session_header *copy, const char *stored,
                         size_t size_bytes)
{
    const size_t alignment = _Alignof(struct session_header);
    if (size_bytes < sizeof copy->magic)
        return false;
    bool is_current = memcmp(stored, SESSION_MAGIC, sizeof copy->magic) == 0;
    size_t classes_offset = is_current ? offsetof(struct session_header, classes)
                                       : offsetof(struct session_header, ring_holders);
    size_t header_bytes = classes_offset + sizeof copy->classes;
    header_bytes += -header_bytes % alignment;
    if ((!is_current && memcmp(stored, SESSION_MAGIC_1_0, sizeof copy->magic) != 0) ||
        size_bytes < header_bytes)
        return false;
    /* Little is copied until it is known to be a header. */
    memcpy(copy, stored, offsetof(struct session_header, directory));
    if (!spur_session_adopt_header(session, copy, header_bytes, is_current ? RING_GAP_BYTES : 0))
        return false;
    memcpy(copy, stored, classes_offset);
    /* To read a hole in /dev/shm would fill it. */
    const size_t data_offset = offsetof(struct class_table, data);
    memcpy(&copy->classes, stored + classes_offset, data_offset);
    uint32_t used_bytes = copy->classes.populated_bytes;
    memcpy(copy->classes.data, stored + classes_offset + data_offset,
           used_bytes < CLASS_TABLE_BYTES ? used_bytes : CLASS_TABLE_BYTES);
    return true;
}

size_t spur_migrate_ring_bytes(const struct ring *ring, size_t whole_bytes)
{
    if (memcmp(ring->label.magic, RING_MAGIC_1_0, sizeof ring->label.magic) == 0)
        return whole_bytes;
    if (memcmp(ring->label.magic, RING_MAGIC, sizeof ring->label.magic) != 0)
        return 0;
    return ring->reach_bytes < whole_bytes ? ring->reach_bytes : whole_bytes;
}
