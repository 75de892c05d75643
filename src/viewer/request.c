#include "viewer/request.h"

#include <errno.h>
#include <inttypes.h>

bool request_integer(struct request *request, const char *name, int64_t lowest, int64_t highest,
                     int64_t *number)
{
    const char *text = request_text(request, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return (!errno && end > text && !*end && *number >= lowest && *number <= highest) ||
           fail(&request->error, SPUR_EUSAGE,
                "%s must be a whole number from %" PRId64 " to %" PRId64, name, lowest, highest);
}

bool request_range(struct request *request, struct time_range *range)
{
    return request_integer(request, "begin", INT64_MIN + 1, INT64_MAX, &range->begin_ns) &&
           request_integer(request, "end", INT64_MIN + 1, INT64_MAX, &range->end_ns) &&
           (range->begin_ns <= range->end_ns ||
            fail(&request->error, SPUR_EUSAGE, "the time range ends before it begins"));
}

bool request_view(struct request *request, struct time_range *view, size_t *width)
{
    int64_t pixels = 1000;
    *view = request->scene->range;
    bool is_sound =
        request_range(request, view) && request_integer(request, "width", 1, WIDEST_VIEW, &pixels);
    *width = (size_t)pixels;
    return is_sound && (view->begin_ns != SPUR_NO_TIME ||
                        fail(&request->error, SPUR_EUSAGE, "no event has a time"));
}

int32_t request_find_row(const struct request *request, const char *key, const char **end)
{
    char *rest;
    int32_t row = roster_find(&request->scene->summary->roster, strtoull(key, &rest, 16));
    *end = rest;
    return rest > key ? row : NO_NUMBER;
}

void request_put_span(struct request *request, const struct stored_span *span)
{
    struct buffer *out = &request->json;
    struct roster *roster = &request->scene->summary->roster;
    json_open_object(out, NULL);
    json_add_string(out, "name", span->name < roster->name_count ? roster->names[span->name] : "");
    json_add_time(out, "time", span->begin_ns);
    json_add_integer(out, "duration", span->duration_ns);
    json_add_row(out, "row", roster, span->row);
    if (span->row < roster->row_count)
        json_add_string(out, "label", roster_facts(roster, span->row).label);
    json_add_row(out, "begin_row", roster, span->begin_row);
    json_add_row(out, "end_row", roster, span->end_row);
    json_add_integer(out, "lane", span->lane);
    json_add_bool(out, "is_open", span->is_open);
    json_close_object(out);
}

bool request_select(struct request *request, struct scene_question question,
                    struct scene_query *query)
{
    question.where = request_filter(request);
    return scene_select(request->scene, question, &request->watch, query, &request->error);
}

/* With no schema, the names are known only once all has been read. */
void request_put_warnings(struct request *request, const char *name, const char *origin)
{
    const struct scene *scene = request->scene;
    const char *text = request_text(request, name);
    bool knows_names = true;
    for (size_t i = 0; i < scene->inputs.traces.count; i++)
        knows_names &=
            !scene->inputs.traces.items[i]->classes_to_come ||
            (scene->is_summarised && (scene->summariser || scene->pairing.state == PAIRED));
    struct expression *expression =
        text && knows_names ? expression_parse(text, origin, NULL) : NULL;
    struct notices warnings = {0};
    if (expression)
        selection_check_expression(&scene->folded, expression, &warnings);
    json_open_array(&request->json, "warnings");
    for (size_t i = 0; i < warnings.list.count; i++)
        json_add_string(&request->json, NULL, warnings.list.items[i].shown.message);
    json_close_array(&request->json);
    notices_free(&warnings);
    expression_free(expression);
}
