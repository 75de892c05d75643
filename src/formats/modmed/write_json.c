/* The JSON encoding, with one event a line. */
#include "formats/modmed/write_json.h"

#include "base/json_writer.h"
#include "formats/modmed/elapsed.h"
#include "model/message.h"

void json_put_elapsed(struct modmed_writer *w)
{
    char text[ELAPSED_ROOM];
    buffer_append(&w->out, text, (size_t)(put_elapsed(text, w->elapsed_attos) - text));
}

/* Quoting repairs text by itself, but says nothing of it. */
static void warn_of_repairs(struct modmed_writer *w, const struct spur_value *value)
{
    if (value->kind == SPUR_KIND_STRING)
        writer_valid_text(w, *value);
    for (uint32_t i = 0; value->kind >= SPUR_KIND_STRUCT && i < value->count; i++)
        warn_of_repairs(w, &value->as.items[i]);
}

void json_put_value(struct modmed_writer *w, struct buffer *out, const struct spur_value *value)
{
    warn_of_repairs(w, value);
    value_put_json(out, value);
}

void json_put_item(struct modmed_writer *w, struct buffer *out, const struct item *item)
{
    json_start_value(out, item->name);
    json_put_value(w, out, &item->value);
}

static void begin_json(struct modmed_writer *w, const item_list *side_items)
{
    if (w->is_wrapped)
        json_open_object(&w->out, NULL);
    for (size_t i = 0; i < side_items->count; i++) {
        json_put_item(w, &w->out, &side_items->items[i]);
        json_break_line(&w->out, 0);
    }
    json_open_array(&w->out, w->is_wrapped ? reserved_items[ITEM_EVENTS].name : NULL);
}

static void put_json_items(struct modmed_writer *w)
{
    for (size_t i = 0; i < w->items.count; i++)
        json_put_item(w, &w->out, &w->items.items[i]);
}

static void put_json_event(struct modmed_writer *w)
{
    json_break_line(&w->out, 0);
    buffer_puts(&w->out, "{\"_elapsed_s\":"); /* quoting this for each event would cost 5% */
    json_put_elapsed(w);
    put_json_items(w);
    json_add_all(&w->out,
                 &(struct buffer){.data = (char *)w->prepared.text, .size = w->prepared.size});
    json_close_object(&w->out);
}

static void end_json(struct modmed_writer *w, const item_list *side_items)
{
    buffer_puts(&w->out, w->event_count ? "\n" : "");
    json_close_array(&w->out);
    for (size_t i = 0; i < side_items->count; i++) {
        json_break_line(&w->out, 0);
        json_put_item(w, &w->out, &side_items->items[i]);
    }
    if (w->is_wrapped)
        json_close_object(&w->out);
    buffer_puts(&w->out, "\n");
}

const struct encoder json_encoder = {0, begin_json, put_json_event, end_json, NULL, put_json_items};
