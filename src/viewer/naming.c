#include "viewer/naming.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/decoding.h"
#include "model/standing.h"

uint64_t name_key(const char *text)
{
    const struct spur_value value = {
        .kind = SPUR_KIND_STRING, .count = (uint32_t)strlen(text), .as.text = text};
    return (uint64_t)owner_number(&value, 0);
}

uint64_t row_key_of(const struct track *track, uint32_t slot)
{
    return hash_word(hash_word(name_key(track->trace_name) + track->fingerprint) + slot) | 1;
}

static void put_text(struct buffer *label, const struct spur_value *text)
{
    buffer_append(label, text->as.text, MIN(text->count, (uint32_t)LONGEST_THREAD_NAME));
}

/* Returns whether it has a name. */
static bool put_thread_label(struct buffer *label, const struct track *thread,
                             const struct event *event)
{
    struct decoding decoding = {0};
    const struct spur_value *told_name = NULL, *id = NULL;
    if (event && decoding_run_as(&decoding, event->class, event, NULL)) {
        struct standing_places places = standing_places_of(event->class);
        told_name = thread_name_told(&places, event, decoding.values);
        id = place_value(places.owner.parts[OWNER_THREAD], event->packet->context, decoding.values);
    }
    const char *name = track_name_at(thread, INT64_MAX);
    bool has_text_id = id && id->kind == SPUR_KIND_STRING;
    if (told_name && !name)
        put_text(label, told_name);
    else
        buffer_printf(label, "%.*s", LONGEST_THREAD_NAME, name ? name : "thread");
    buffer_puts(label, " ");
    if (has_text_id)
        put_text(label, id);
    else
        buffer_printf(label, "%" PRId64, thread->number);
    decoding_free(&decoding);
    return name || told_name || has_text_id;
}

/* Leaves out the directories that all names have at their start or end, such as "ust/uid/0". */
static void put_trace_label(char label[LABEL_BYTES], const trace_list *traces, const char *name)
{
    size_t size = strlen(name), head = size, tail = size;
    for (size_t i = 0; i < traces->count; i++) {
        const char *other = traces->items[i]->name;
        size_t other_size = strlen(other), same = 0;
        while (same < head && name[same] == other[same])
            same++;
        head = same;
        for (same = 0;
             same < MIN(tail, other_size) && name[size - 1 - same] == other[other_size - 1 - same];)
            same++;
        tail = same;
    }
    while (head && name[head - 1] != '/')
        head--;
    while (tail && (name[size - tail] != '/' || size - tail <= head))
        tail--;
    snprintf(label, LABEL_BYTES, "%.*s", (int)(size - tail - head), name + head);
}

bool row_facts_of(const trace_list *traces, const struct track *track, uint32_t slot,
                  const struct event *event, struct row_facts *facts)
{
    bool is_process = track->kind == TRACK_PROCESS, is_thread = track->kind == TRACK_THREAD;
    const struct track *process = is_process ? track : track->process;
    *facts = (struct row_facts){row_key_of(track, slot),
                                is_process || is_thread ? process->number : NO_NUMBER_TOLD,
                                is_thread ? track->number : NO_NUMBER_TOLD,
                                is_process || is_thread    ? ROW_THREAD
                                : track->kind == TRACK_CPU ? ROW_CPU
                                                           : ROW_STREAM,
                                .slot = slot};
    struct buffer label = {0};
    if (is_thread)
        facts->is_named = put_thread_label(&label, track, event);
    else if (track->kind == TRACK_STREAM)
        buffer_puts(&label, track->stream_name);
    else if (!is_process)
        buffer_printf(&label, "CPU %" PRId64, track->number);
    if (slot)
        buffer_printf(&label, "%stasks %" PRIu32, label.size ? ", " : "", slot);
    buffer_append(&label, "", 1);
    bool sound = !label.failed;
    snprintf(facts->label, LABEL_BYTES, "%s", sound ? label.data : "");
    snprintf(facts->program, LABEL_BYTES, "%s", process->program ? process->program : "");
    if (traces->count > 1)
        put_trace_label(facts->trace, traces, track->trace_name);
    buffer_free(&label);
    return sound;
}

struct row_facts row_facts_of_path(const char *path)
{
    struct row_facts facts = {hash_word(name_key(path)) | 1, NO_NUMBER_TOLD, NO_NUMBER_TOLD,
                              .kind = ROW_STATE};
    snprintf(facts.label, LABEL_BYTES, "%s", path);
    return facts;
}
