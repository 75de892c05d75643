#include "import/import.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/directory.h"
#include "import/slices.h"
#include "model/limits.h"

enum {
    /* Any further event carries its class with it. */
    MOST_CLASSES = 32768,
    MOST_CLASS_BYTES = 8 << 20,
    MOST_ENTRIES = 256, /* of the environment, besides the names of processes */
    MOST_UNTIMED_LOSSES = 10000,
    MOST_OMISSIONS = 12,
    LONGEST_OMISSION = 48,
};

struct omission {
    uint64_t count;
    char what[LONGEST_OMISSION + 1];
};

bool import_init(struct import *import, struct import_terms terms)
{
    *import = (struct import){terms.path, terms.size_bytes, .sorts_marks = terms.sorts_marks,
                              .events.may_use_thread = terms.may_use_thread,
                              .slices.marks.may_use_thread = terms.may_use_thread};
    draft_clear(&import->draft);
    struct imported_stream first = {path_name(terms.path), .has_clock = true};
    return (VECTOR_PUSH(&import->threads, (struct imported_thread){NOT_TOLD, NOT_TOLD, ""}) ||
            fail_memory(&import->error)) &&
           import_find_stream(import, first, &(uint32_t){0});
}

void import_free(struct import *import)
{
    draft_free(&import->draft);
    notices_free(&import->notices);
    enumerations_free(&import->enumerations);
    sorter_free(&import->events);
    slices_free(&import->slices);
    buffer_free(&import->key);
    table_free(&import->class_numbers);
    table_free(&import->thread_numbers);
    table_free(&import->stream_numbers);
    table_free(&import->process_entries);
    table_free(&import->omissions);
    VECTOR_FREE(&import->classes);
    VECTOR_FREE(&import->threads);
    VECTOR_FREE(&import->streams);
    VECTOR_FREE(&import->environment);
    VECTOR_FREE(&import->omission_list);
    arena_free(&import->arena);
}

bool import_restart(struct import *import)
{
    import_free(import);
    return import_init(import,
                       (struct import_terms){import->path, import->size_bytes,
                                             import->events.may_use_thread, import->sorts_marks});
}

static bool refuse(struct import *import, const char *what, int limit)
{
    return fail(&import->error, SPUR_ELIMIT, "%s: it is past the limit of %d %s", import->path,
                limit, what);
}

/* Events */

static NOINLINE bool add_class(struct import *import, uint32_t *number)
{
    const struct buffer *key = &import->key;
    *number = CLASS_IN_EVENT;
    if (import->classes.count == MOST_CLASSES || import->class_bytes + key->size > MOST_CLASS_BYTES)
        return true;
    struct imported_class class = {{arena_copy(&import->arena, key->data, key->size), key->size},
                                   false};
    *number = (uint32_t)import->classes.count;
    import->class_bytes += key->size;
    return (class.key.text && VECTOR_PUSH(&import->classes, class) &&
            table_put(&import->class_numbers, key->data, key->size,
                      (void *)(uintptr_t)import->classes.count)) ||
           fail_memory(&import->error);
}

size_t import_measure(struct import *import, bool numbers_class)
{
    struct draft *draft = &import->draft;
    const struct imported_thread *thread = &import->threads.items[draft->thread];
    draft_put_key(draft,
                  draft->flags | (thread->process != NOT_TOLD ? HAS_PROCESS : 0) |
                      (thread->thread != NOT_TOLD ? HAS_THREAD : 0),
                  &import->key);
    if (draft->flags & HAS_MESSAGE)
        pack_text(&draft->fields.values, draft->message);
    if (UNLIKELY(import->key.failed || draft_has_failed(draft)))
        return fail_memory(&import->error);
    uint32_t class = CLASS_IN_EVENT;
    if (numbers_class) {
        class = (uint32_t)(uintptr_t)table_get(&import->class_numbers, import->key.data,
                                               import->key.size);
        if (UNLIKELY(!class --) && !add_class(import, &class))
            return 0;
    }
    size_t size = sizeof(struct packed_head) + draft->context.values.size +
                  draft->fields.values.size +
                  (class == CLASS_IN_EVENT ? sizeof(uint32_t) + import->key.size : 0);
    if (UNLIKELY(size > LIMIT_EVENT_BYTES))
        return refuse(import, "MiB for an event", LIMIT_EVENT_BYTES >> 20);
    import->class = class;
    return import->size = (uint32_t)size;
}

void import_pack(const struct import *import, void *out)
{
    const struct draft *draft = &import->draft;
    struct packed_head *head = out;
    head->size = import->size;
    head->class = import->class;
    head->time_ns = draft->time_ns;
    head->duration_ns = draft->duration_ns;
    head->thread = draft->thread;
    char *at = (char *)(head + 1);
    if (UNLIKELY(import->class == CLASS_IN_EVENT))
        at = put_buffer(mempcpy(at, &(uint32_t){(uint32_t)import->key.size}, sizeof(uint32_t)),
                        &import->key);
    put_buffer(put_buffer(at, &draft->context.values), &draft->fields.values);
}

struct class_key import_key_of(const struct import *import, const struct packed_head *head)
{
    return class_key_of(head->class == CLASS_IN_EVENT ? packed_key(head)
                                                      : import->classes.items[head->class].key);
}

bool import_add_ranked(struct import *import, uint64_t rank, uint64_t order)
{
    const struct draft *draft = &import->draft;
    uint32_t size = (uint32_t)import_measure(import, true);
    void *record =
        size ? sorter_add(&import->events,
                          (struct sort_key){draft->stream, size, draft->time_ns, rank, order},
                          &import->error)
             : NULL;
    if (record)
        import_pack(import, record);
    return record;
}

bool import_add(struct import *import)
{
    const struct draft *draft = &import->draft;
    bool has_clock = import->streams.items[draft->stream].has_clock;
    return import_add_ranked(import, rank_of_duration(has_clock ? draft->duration_ns : 0),
                             import->order++);
}

bool import_add_loss(struct import *import, uint32_t stream, bool of_packets, uint64_t count,
                     struct time_range times)
{
    import->loss_count++;
    if (times.begin_ns == NOT_TOLD) {
        struct spur_error line;
        struct notice notice =
            notice_of_told_loss(&line, import->path, of_packets, count, SPUR_NO_TIME, SPUR_NO_TIME);
        notices_add(&import->notices, &notice);
        return import->notices.list.count < MOST_UNTIMED_LOSSES ||
               refuse(import, "losses with no time", MOST_UNTIMED_LOSSES);
    }
    struct sort_key key = {stream, sizeof(struct packed_loss), times.begin_ns, rank_of_duration(0),
                           import->order++};
    struct packed_loss *loss = sorter_add(&import->events, key, &import->error);
    uint64_t length_ns = (uint64_t)MAX(times.begin_ns, times.end_ns) - (uint64_t)times.begin_ns;
    if (loss)
        *loss = (struct packed_loss){
            {sizeof *loss, CLASS_OF_LOSS, times.begin_ns, length_ns, 0}, of_packets, count};
    return loss;
}

/* Streams, threads and the environment */

/* Returns a copy that lasts as long as the import. */
static const char *import_keep(struct import *import, struct literal text)
{
    if ((import->text_bytes += text.size + 1) > MOST_IMPORTED_TEXT_BYTES)
        return (void)refuse(import, "MiB for the names of its tracks",
                            MOST_IMPORTED_TEXT_BYTES >> 20),
               NULL;
    const char *copy = arena_string(&import->arena, text.size ? text.text : "", text.size);
    return copy ? copy : ((void)fail_memory(&import->error), NULL);
}

bool import_find_stream(struct import *import, struct imported_stream like, uint32_t *stream)
{
    struct buffer *key = &import->key;
    key->size = 0;
    buffer_printf(key, "%d %" PRId64 " %s", like.has_clock, like.instance, like.name);
    void **slot = key->failed ? NULL : table_slot(&import->stream_numbers, key->data, key->size);
    if (slot && !*slot) {
        if (import->streams.count == MOST_IMPORTED_STREAMS)
            return refuse(import, "streams", MOST_IMPORTED_STREAMS);
        if (!(like.name = import_keep(import, text_of(like.name))))
            return false;
        *slot = VECTOR_PUSH(&import->streams, like) ? (void *)import->streams.count : NULL;
    }
    if (!slot || !*slot)
        return fail_memory(&import->error);
    *stream = (uint32_t)(uintptr_t)*slot - 1;
    return true;
}

bool import_find_thread(struct import *import, int64_t process, int64_t thread, uint32_t *row)
{
    void **slot = table_find_pair(&import->thread_numbers, (uint64_t)process, (uint64_t)thread);
    if (UNLIKELY(!slot)) {
        if (import->threads.count > MOST_IMPORTED_THREADS)
            return refuse(import, "threads", MOST_IMPORTED_THREADS);
        if (!VECTOR_PUSH(&import->threads, (struct imported_thread){process, thread, ""}) ||
            !(slot = table_slot_pair(&import->thread_numbers, (uint64_t)process, (uint64_t)thread)))
            return fail_memory(&import->error);
        *slot = (void *)(import->threads.count - 1);
    }
    *row = (uint32_t)(uintptr_t)*slot;
    return true;
}

/* Many formats say the same again and again. */
static bool rename_to(struct import *import, const char **name, struct literal text)
{
    bool is_same = !text.size || (strncmp(*name, text.text, text.size) == 0 &&
                                  strlen(*name) == strnlen(text.text, text.size));
    const char *kept = is_same ? *name : import_keep(import, text);
    *name = kept ? kept : *name;
    return kept;
}

bool import_name_thread(struct import *import, uint32_t row, struct literal name)
{
    return rename_to(import, &import->threads.items[row].name, name);
}

bool import_name_process(struct import *import, int64_t process, struct literal name)
{
    void **slot = table_find_pair(&import->process_entries, (uint64_t)process, 0);
    if (!slot && (!name.size || import->process_entries.count == MOST_NAMED_PROCESSES))
        return !name.size || import_omit(import, TEXT("names of processes"), 1);
    if (!slot) {
        struct environment_entry entry = {arena_printf(&import->arena, PROCESS_NAME_ENTRY, process),
                                          "", false};
        if (!entry.name || !VECTOR_PUSH(&import->environment, entry) ||
            !(slot = table_slot_pair(&import->process_entries, (uint64_t)process, 0)))
            return fail_memory(&import->error);
        *slot = (void *)(import->environment.count - 1);
    }
    return rename_to(import, &import->environment.items[(uintptr_t)*slot].text, name);
}

bool import_describe(struct import *import, const char *name, struct literal text, bool is_integer)
{
    struct environment known = {import->environment.items, import->environment.count};
    if (known.count - import->process_entries.count == MOST_ENTRIES ||
        environment_find(&known, name) ||
        strncmp(name, PROCESS_NAME_ENTRY, strcspn(PROCESS_NAME_ENTRY, "%")) == 0)
        return true;
    struct environment_entry entry = {import_keep(import, text_of(name)), NULL, is_integer};
    return entry.name && (entry.text = import_keep(import, text)) &&
           (VECTOR_PUSH(&import->environment, entry) || fail_memory(&import->error));
}

void import_note_followed(struct import *import, int64_t process)
{
    char text[NUMBER_ROOM];
    struct literal digits = {text, (size_t)(put_signed(text, process) - text)};
    import->draft.fields.names.failed |= !import_describe(import, FOLLOWED_ENTRY, digits, true);
}

/* Notices */

void import_report(struct import *import, int code, const char *format, ...)
{
    struct spur_error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, code, format, arguments);
    va_end(arguments);
    struct notice notice = notice_of_line(&line, format);
    import->is_damaged |= code != 0;
    notices_add_or_count(&import->notices, &notice);
}

bool import_omit(struct import *import, struct literal what, uint64_t count)
{
    what.size = MIN(what.size, (size_t)LONGEST_OMISSION);
    struct omission *omission = table_get(&import->omissions, what.text, what.size);
    if (!omission && import->omissions.count == MOST_OMISSIONS && !TEXT_IS(what, "others"))
        return import_omit(import, TEXT("others"), count);
    if (!omission && import->omissions.count > MOST_OMISSIONS)
        omission = import->omission_list.items[MOST_OMISSIONS];
    if (!omission) {
        if (!(omission = ARENA_NEW(&import->arena, struct omission)) ||
            !VECTOR_PUSH(&import->omission_list, omission) ||
            !table_put(&import->omissions, what.text, what.size, omission))
            return fail_memory(&import->error);
        memcpy(omission->what, what.text, what.size);
    }
    omission->count += count;
    return true;
}

static bool report_omissions(struct import *import)
{
    struct buffer *list = &import->key;
    list->size = 0;
    for (size_t i = 0; i < import->omission_list.count; i++)
        buffer_printf(list, "%s%s (%" PRIu64 ")", i ? ", " : "",
                      import->omission_list.items[i]->what, import->omission_list.items[i]->count);
    if (list->size && !list->failed)
        import_report(import, 0, "%s: left out what Spur does not read: %.*s", import->path,
                      (int)list->size, list->data);
    return !list->failed;
}

bool import_finish(struct import *import)
{
    if (import->tells_of_drops)
        notices_add_missing(&import->notices, import->path, "the tracer says that it dropped some");
    return slices_finish(import) && sorter_finish(&import->events, &import->error) &&
           ((report_omissions(import) && !import->notices.failed) || fail_memory(&import->error));
}
