/* The packets that say what the tracks, processes and threads are. */
#include "formats/perfetto/reader.h"

enum {
    MOST_TRACK_BYTES = 32 << 20, /* in each of the two tables */
    ENTRY_BYTES = 64,
    DEEPEST_TRACK = 32,
};

static struct track_info *find_info(const struct knowledge *known, uint64_t id)
{
    void **slot = table_find_pair(&known->tracks, id, 0);
    slot = slot ? slot : table_find_pair(&known->other_tracks, id, 0);
    return slot ? *slot : NULL;
}

/*
 * A program may have a track for each of millions of requests. Writers describe such tracks again
 * from time to time, and spans pair without them, so old ones are forgotten.
 */
static struct track_info *add_info(struct perfetto_reader *reader, uint64_t id,
                                   struct track_info info, struct literal name)
{
    struct knowledge *known = reader->known;
    struct import *import = reader->import;
    reader->track = NULL;
    bool lasts = info.process != NOT_TOLD || info.is_counter;
    struct table *table = lasts ? &known->tracks : &known->other_tracks;
    size_t *bytes = lasts ? &known->track_bytes : &known->other_track_bytes;
    if (*bytes > MOST_TRACK_BYTES && lasts) {
        error_set(&import->error, SPUR_ELIMIT,
                  "%s: its tracks of threads and counters are past the limit of %d MiB",
                  import->path, MOST_TRACK_BYTES >> 20);
        return NULL;
    }
    if (*bytes > MOST_TRACK_BYTES) {
        table_free(table);
        *bytes = 0;
        known->has_forgotten_tracks = true;
    }
    *bytes += ENTRY_BYTES + sizeof info + name.size;
    info.name = arena_string(&table->keys, name.size ? name.text : "", name.size);
    struct track_info *copy = info.name ? arena_copy(&table->keys, &info, sizeof info) : NULL;
    void **slot = copy ? table_slot_pair(table, id, 0) : NULL;
    return slot ? *slot = copy : ((void)fail_memory(&import->error), NULL);
}

const struct track_info *descriptors_find(struct perfetto_reader *reader, uint64_t id)
{
    struct knowledge *known = reader->known;
    struct track_info *info = find_info(known, id);
    if (LIKELY(info && info->pass == known->pass))
        return info;
    if (!info &&
        !(info = add_info(reader, id, (struct track_info){.process = NOT_TOLD, .thread = NOT_TOLD},
                          TEXT(""))))
        return NULL;
    const struct track_info *owner = info;
    for (int depth = 0;
         owner && owner->process == NOT_TOLD && owner->parent && depth < DEEPEST_TRACK; depth++)
        owner = find_info(known, owner->parent);
    known->lacks_parent |= !owner;
    info->pass = known->pass;
    info->row = 0;
    return !owner || owner->process == NOT_TOLD ||
                   import_find_thread(reader->import, owner->process, owner->thread, &info->row)
               ? info
               : NULL;
}

static bool name_thread(struct import *import, int64_t process, int64_t thread, struct literal name,
                        uint32_t *row)
{
    return import_find_thread(import, process, thread, row) &&
           import_name_thread(import, *row, name);
}

static bool name_process(struct perfetto_reader *reader, struct message process,
                         struct literal name)
{
    struct literal command = {0};
    FOR_FIELDS (field, process) {
        name = field.number == PROCESS_NAME && field.bytes.size ? field.bytes : name;
        command = field.number == PROCESS_COMMAND && !command.size ? field.bytes : command;
    }
    return trace_events_name_process(&reader->events,
                                     (int32_t)message_find(process, PROCESS_ID).value,
                                     name.size ? name : command);
}

bool descriptors_take_process(struct perfetto_reader *reader, struct message process)
{
    return name_process(reader, process, TEXT(""));
}

bool descriptors_take_thread(struct perfetto_reader *reader, struct sequence *sequence,
                             struct message thread)
{
    sequence->time_us = (int64_t)message_find(thread, THREAD_TIME_US).value;
    return name_thread(reader->import, (int32_t)message_find(thread, THREAD_PROCESS_ID).value,
                       (int64_t)message_find(thread, THREAD_ID).value,
                       message_find(thread, THREAD_NAME).bytes, &sequence->thread);
}

static bool is_like(const struct track_info *a, const struct track_info *b, struct literal name)
{
    return a->is_described && a->parent == b->parent && a->process == b->process &&
           a->thread == b->thread && a->is_counter == b->is_counter &&
           a->is_incremental == b->is_incremental && a->multiplier == b->multiplier &&
           (!name.size || (strlen(a->name) == name.size && !memcmp(a->name, name.text, name.size)));
}

bool descriptors_take_track(struct perfetto_reader *reader, struct message descriptor)
{
    struct knowledge *known = reader->known;
    struct track_info info = {.process = NOT_TOLD, .thread = NOT_TOLD, .is_described = true};
    struct message process = {0}, thread = {0};
    struct literal name = {0}, description = {0};
    uint64_t id = 0;
    uint32_t row = 0;
    FOR_FIELDS (field, descriptor) {
        struct message inner = message_in(descriptor, field.bytes);
        if (field.number == DESCRIPTOR_ID) {
            id = field.value;
        } else if (field.number == DESCRIPTOR_PARENT) {
            info.parent = field.value;
        } else if (field.number == DESCRIPTOR_NAME || field.number == DESCRIPTOR_STATIC_NAME ||
                   field.number == DESCRIPTOR_ATRACE_NAME) {
            name = field.bytes;
        } else if (field.number == DESCRIPTOR_DESCRIPTION) {
            description = field.bytes;
        } else if (field.number == DESCRIPTOR_PROCESS) {
            info.process = (int32_t)message_find(process = inner, PROCESS_ID).value;
        } else if (field.number == DESCRIPTOR_THREAD) {
            info.process = (int32_t)message_find(thread = inner, THREAD_PROCESS_ID).value;
            info.thread = (int64_t)message_find(inner, THREAD_ID).value;
        } else if (field.number == DESCRIPTOR_COUNTER) {
            info.is_counter = true;
            info.counter_type = (uint8_t)message_find(inner, COUNTER_TYPE).value;
            info.multiplier = (int64_t)message_find(inner, COUNTER_MULTIPLIER).value;
            info.is_incremental = message_find(inner, COUNTER_IS_INCREMENTAL).value;
        }
    }
    if (reader->is_damaged)
        return true;
    struct literal thread_name = message_find(thread, THREAD_NAME).bytes;
    name = thread_name.size ? thread_name : name;
    if (thread.is_damaged) {
        void **first =
            table_slot_pair(&known->first_tracks, (uint64_t)info.process, (uint64_t)info.thread);
        if (!first ||
            (!*first && !(*first = arena_copy(&known->first_tracks.keys, &id, sizeof id))))
            return fail_memory(&reader->import->error);
        info.is_second = *(const uint64_t *)*first != id;
    }
    if (thread.is_damaged
            ? !info.is_second && !name_thread(reader->import, info.process, info.thread, name, &row)
            : process.is_damaged && !name_process(reader, process, name))
        return false;
    trace_events_describe_thread(&reader->events, row, description);
    const struct track_info *before = find_info(known, id);
    known->came_late |= !known->has_forgotten_tracks && known->pass == 1 &&
                        (before ? !before->is_described : known->lacks_parent);
    return (before && is_like(before, &info, name)) || add_info(reader, id, info, name);
}

/* The events tell the model which process each of the kernel's threads is in. */
static bool add_tree_event(struct perfetto_reader *reader, int64_t time_ns, int32_t process,
                           int32_t thread, struct literal name, struct field parent)
{
    struct draft *draft = &reader->import->draft;
    if (time_ns == NOT_TOLD)
        return true;
    draft_clear(draft);
    draft->time_ns = time_ns;
    draft->name = TEXT("process_tree");
    draft_add_number(&draft->fields, TEXT("tid"), TAG_I32, (uint64_t)thread);
    draft_add_number(&draft->fields, TEXT("pid"), TAG_I32, (uint64_t)process);
    if (parent.number)
        draft_add_number(&draft->fields, TEXT("ppid"), TAG_I32, (uint64_t)(int32_t)parent.value);
    draft_add_text(&draft->fields,
                   process == thread && parent.number ? TEXT("command") : TEXT("name"), name);
    return import_add(reader->import);
}

static bool take_tree_process(struct perfetto_reader *reader, struct message process,
                              int64_t time_ns)
{
    int32_t id = (int32_t)message_find(process, TREE_ID).value;
    struct buffer *command = &reader->text;
    size_t program_size = 0;
    command->size = 0;
    FOR_FIELDS (word, process) {
        if (word.number != TREE_COMMAND || !word.bytes.size)
            continue;
        buffer_append(command, " ", command->size > 0);
        buffer_append(command, word.bytes.text, word.bytes.size);
        program_size = program_size ? program_size : command->size;
    }
    if (command->failed)
        return fail_memory(&reader->import->error);
    struct field parent = {TREE_PARENT, .value = message_find(process, TREE_PARENT).value};
    return import_name_process(reader->import, id, (struct literal){command->data, program_size}) &&
           add_tree_event(reader, time_ns, id, id, (struct literal){command->data, command->size},
                          parent);
}

bool descriptors_take_tree(struct perfetto_reader *reader, struct message tree, int64_t time_ns)
{
    FOR_FIELDS (field, tree) {
        struct message entry = message_in(tree, field.bytes);
        if (field.number == TREE_PROCESSES && !take_tree_process(reader, entry, time_ns))
            return false;
        if (field.number != TREE_THREADS)
            continue;
        int32_t id = (int32_t)message_find(entry, TREE_ID).value;
        int32_t process = (int32_t)message_find(entry, TREE_THREAD_PROCESS).value;
        struct literal name = message_find(entry, TREE_THREAD_NAME).bytes;
        if (!name_thread(reader->import, process, id, name, &(uint32_t){0}) ||
            !add_tree_event(reader, time_ns, process, id, name, (struct field){0}))
            return false;
    }
    return true;
}
