#include "columns/flat.h"

#include <strings.h>

#include "base/nearest.h"

/* Every name that a column can be asked for by. The first of a name wins. */
struct offer {
    VECTOR(struct heading) list;
    struct arena *arena;
    bool failed;
};

static void offer_node(struct offer *offer, const struct schema_node *node, enum built_in built_in,
                       const char *prefix)
{
    const char *title = arena_printf(offer->arena, "%s%s", prefix, node->title);
    offer->failed |= !title || !VECTOR_PUSH(&offer->list, (struct heading){node, built_in, title});
}

static const struct schema_node *first_member(const struct event_table *table,
                                              enum built_in structure)
{
    return table->built_ins[structure]->end_column ? table->built_ins[structure]->first_child
                                                   : NULL;
}

/* DuckDB takes names that differ only in case for one. */
static void offer_fields(struct offer *offer, const struct event_table *table)
{
    size_t built_in_count = offer->list.count;
    for (const struct schema_node *node = first_member(table, BUILT_IN_FIELDS); node;
         node = node->next) {
        bool is_taken = strncasecmp(node->title, "fields.", strlen("fields.")) == 0;
        for (size_t i = 0; i < built_in_count; i++)
            is_taken |= strcasecmp(offer->list.items[i].title, node->title) == 0;
        offer_node(offer, node, BUILT_IN_FIELDS, is_taken ? "fields." : "");
    }
}

static void offer_rest(struct offer *offer, const struct event_table *table)
{
    static const char *const prefixes[] = {"context.", "fields.", END_FIELD_PREFIX};
    for (enum built_in i = BUILT_IN_TIME; i < BUILT_IN_CONTEXT; i++) {
        offer_node(offer, table->built_ins[i], i, "");
        offer_node(offer, table->built_ins[i], i, "event.");
    }
    for (enum built_in i = BUILT_IN_CONTEXT; i < BUILT_INS; i++)
        for (const struct schema_node *node = first_member(table, i); node; node = node->next)
            offer_node(offer, node, i, prefixes[i - BUILT_IN_CONTEXT]);
    for (const struct schema_node *node = first_member(table, BUILT_IN_CONTEXT); node;
         node = node->next)
        offer_node(offer, node, BUILT_IN_CONTEXT, "");
}

/* `chosen` has room for the wanted ones. */
static bool choose(const struct heading *offered, size_t offered_count, const char *const *wanted,
                   size_t count, struct heading *chosen, struct spur_error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct nearest nearest = {.wanted = wanted[i]};
        size_t at = 0;
        while (at < offered_count && strcmp(offered[at].title, wanted[i]) != 0)
            at++;
        for (size_t j = 0; at == offered_count && j < offered_count; j++)
            nearest_consider(&nearest, offered[j].title);
        if (at == offered_count)
            return fail(error, SPUR_EUSAGE, "the table has no column \"%s\"%s%s%s", wanted[i],
                        nearest.word ? "; the nearest is \"" : "", nearest.word ? nearest.word : "",
                        nearest.word ? "\"" : "");
        chosen[i] = offered[at];
        for (size_t j = 0; j < i; j++)
            if (chosen[j].node == chosen[i].node)
                return fail(error, SPUR_EUSAGE, "the columns \"%s\" and \"%s\" are the same",
                            wanted[j], wanted[i]);
    }
    return true;
}

bool flat_list_headings(struct event_table *table, const struct table_form *form,
                        const bool *is_met, struct heading *headings, struct spur_error *error)
{
    static const enum built_in of_events[] = {BUILT_IN_TIME,    BUILT_IN_PROCESS, BUILT_IN_THREAD,
                                              BUILT_IN_CPU,     BUILT_IN_NAME,    BUILT_IN_DURATION,
                                              BUILT_IN_MESSAGE, NO_BUILT_IN};
    struct offer offer = {.arena = &table->schema.all->arena};
    for (const enum built_in *i = form->is_of_spans ? span_columns : of_events; *i; i++)
        if (form->is_of_spans || (*i == BUILT_IN_NAME ? form->shows_names
                                  : *i == BUILT_IN_DURATION || *i == BUILT_IN_MESSAGE ? is_met[*i]
                                                                                      : true))
            offer_node(&offer, table->built_ins[*i], *i, "");
    size_t built_in_count = offer.list.count;
    offer_fields(&offer, table);
    table->heading_count = form->column_count   ? form->column_count
                           : form->shows_fields ? offer.list.count
                                                : built_in_count;
    if (form->column_count)
        offer_rest(&offer, table);
    else if (!offer.failed && table->heading_count)
        memcpy(headings, offer.list.items, table->heading_count * sizeof *headings);
    bool sound = offer.failed ? fail_memory(error)
                              : choose(offer.list.items, offer.list.count, form->columns,
                                       form->column_count, headings, error);
    VECTOR_FREE(&offer.list);
    return sound;
}

bool flat_choose_headings(struct event_table *table, const char *const *columns, size_t count,
                          struct spur_error *error)
{
    struct heading *chosen = ARENA_ARRAY(&table->schema.all->arena, struct heading, count);
    if (!chosen)
        return fail_memory(error);
    if (!choose(table->headings, table->heading_count, columns, count, chosen, error))
        return false;
    table->headings = count ? chosen : table->headings;
    table->heading_count = count ? count : table->heading_count;
    return true;
}
