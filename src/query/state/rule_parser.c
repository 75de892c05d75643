#include "base/unicode.h"
#include "model/limits.h"
#include "query/state/rules.h"

struct parser {
    struct state_rules *rules;
    struct spur_error *error;
    const char *place;
    size_t line_number;
    const char *line;
    const char *at;
    unsigned depth;
};

static size_t column_of(const struct parser *parser, const char *at)
{
    size_t column = 1;
    for (const char *before = parser->line; before < at; before++)
        column += (*before & 0xC0) != 0x80;
    return column;
}

static bool refuse(struct parser *parser, const char *cause)
{
    return fail(parser->error, SPUR_EINVALID, "%s:%zu:%zu: %s", parser->place, parser->line_number,
                column_of(parser, parser->at), cause);
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

static bool take(struct parser *parser, const char *text)
{
    peek(parser);
    bool found = strncmp(parser->at, text, strlen(text)) == 0;
    parser->at += found ? strlen(text) : 0;
    return found;
}

static size_t measure_name(const char *text)
{
    size_t size = 0;
    while (text[size] == '_' || text[size] & 0x80 || digit_value(text[size]) < 10 ||
           ((text[size] | 0x20) >= 'a' && (text[size] | 0x20) <= 'z'))
        size++;
    return size;
}

static bool take_word(struct parser *parser, const char *word)
{
    peek(parser);
    return measure_name(parser->at) == strlen(word) && take(parser, word);
}

/* Takes "WORD/", where a longer name or a key would make it an ordinary path. */
static bool take_root(struct parser *parser, const char *word)
{
    const char *start = parser->at;
    bool found = take_word(parser, word) && take(parser, "/");
    parser->at = found ? parser->at : start;
    return found;
}

static bool add_expression(struct parser *parser, const char *start, const char *text,
                           struct term *term)
{
    struct state_rules *rules = parser->rules;
    const char *place = arena_printf(&rules->arena, "%s:%zu:%zu", parser->place,
                                     parser->line_number, column_of(parser, start));
    if (!place || !text)
        return fail_memory(parser->error);
    struct expression *expression = expression_parse(text, place, parser->error);
    if (!expression && parser->error->code == SPUR_EUSAGE)
        parser->error->code = SPUR_EINVALID;
    if (!expression)
        return false;
    if (expression->lookups) {
        expression_free(expression);
        parser->at = start;
        return refuse(parser, "a rule reads the state by a bare path, without state(...)");
    }
    term->expression = (uint32_t)rules->expressions.count;
    if (VECTOR_PUSH(&rules->expressions, expression))
        return true;
    expression_free(expression);
    return fail_memory(parser->error);
}

/* Passes a string, or parentheses with all that is in them. False if they are not closed. */
static bool pass_group(struct parser *parser)
{
    const char *at = parser->at;
    char quote = 0;
    for (int depth = 0; *at && (at == parser->at || quote || depth); at++) {
        if (quote) {
            quote = *at == quote ? 0 : quote;
            at += *at == '\\' && at[1];
        } else {
            quote = *at == '"' || *at == '\'' ? *at : 0;
            depth += (*at == '(') - (*at == ')');
        }
        if (!at[1] && (quote || depth))
            return refuse(parser, "this is not closed before the end of the line");
    }
    parser->at = at;
    return true;
}

/* "field/a/b[2]" is the expression a.b[2], but that none of the event's own names hides a field. */
static bool parse_field(struct parser *parser, const char *start, struct term *term)
{
    struct arena *arena = &parser->rules->arena;
    const char *text = "fields";
    do {
        peek(parser);
        size_t size = measure_name(parser->at);
        if (size == 0)
            return refuse(parser, "expected the name of a field");
        size_t index_size = 0;
        for (const char *at = parser->at + size; *at == '['; at = parser->at + size + index_size)
            index_size += strcspn(at, "]") + (strchr(at, ']') != NULL);
        text = arena_printf(arena, "%s.%.*s", text, (int)(size + index_size), parser->at);
        parser->at += size + index_size;
    } while (text && take(parser, "/"));
    if (!add_expression(parser, start, text, term))
        return false;
    struct reference *reference = parser->rules->expressions.items[term->expression]->references;
    reference->scopes |= IN_CONTEXT;
    reference->is_bare = true;
    return true;
}

static bool parse_term(struct parser *parser, struct term *term);

static bool parse_path(struct parser *parser, struct term *term)
{
    struct arena *arena = &parser->rules->arena;
    unsigned depth = parser->depth;
    for (const struct path_segment **link = &term->path;;) {
        struct path_segment *segment = ARENA_NEW(arena, struct path_segment);
        bool is_second_key = term->path && peek(parser) == '[' && parser->at[-1] == ']';
        peek(parser);
        size_t size = measure_name(parser->at);
        if (!segment || !(segment->name = arena_string(arena, parser->at, size)))
            return fail_memory(parser->error);
        if (size == 0 && !is_second_key)
            return refuse(parser, "expected a name, as in thread[field/pid]/status");
        if (++parser->depth > LIMIT_EXPRESSION_DEPTH)
            return refuse(parser, "the path is longer or deeper than the limit of 64");
        parser->at += size;
        if (take(parser, "[") && !(parse_term(parser, &segment->key) &&
                                   (take(parser, "]") || refuse(parser, "expected ']'"))))
            return false;
        *link = segment;
        link = &segment->next;
        if (*parser->at != '[' && !take(parser, "/"))
            break;
    }
    parser->depth = depth;
    return true;
}

/* What a section has even if no rule set it: its context, under the usual short names too. */
static bool parse_section(struct parser *parser, const char *start, struct term *term)
{
    static const char *const usual[][2] = {
        {"cpu", "event.cpu"}, {"pid", "event.process"}, {"tid", "event.thread"}};
    if (!parse_path(parser, term))
        return false;
    const struct path_segment *first = term->path;
    const char *text = first->next || first->key.kind
                           ? "0 / 0"
                           : arena_printf(&parser->rules->arena, "context.%s", first->name);
    for (size_t i = 0; i < COUNT_OF(usual) && !first->next && !first->key.kind; i++)
        text = strcmp(first->name, usual[i][0]) == 0 ? usual[i][1] : text;
    if (!add_expression(parser, start, text, term))
        return false;
    /* Another rule may be what sets it, so it is no fault that no event has it. */
    struct reference *reference = parser->rules->expressions.items[term->expression]->references;
    if (reference)
        reference->was_found = true;
    return true;
}

static bool parse_term(struct parser *parser, struct term *term)
{
    char first = peek(parser);
    const char *start = parser->at;
    term->kind = TERM_EVENT;
    if (take_root(parser, "field"))
        return parse_field(parser, start, term);
    if (take_root(parser, "event")) {
        size_t size = measure_name(parser->at);
        parser->at += size;
        return add_expression(
            parser, start,
            arena_printf(&parser->rules->arena, "event.%.*s", (int)size, parser->at - size), term);
    }
    if (first == '"' || first == '\'' || first == '(') {
        if (!pass_group(parser))
            return false;
    } else if (first == '-' || digit_value(first) < 10) {
        while (measure_name(++parser->at) || *parser->at == '.')
            continue;
    } else if (!take_word(parser, "true") && !take_word(parser, "false")) {
        term->kind = take_word(parser, "null")      ? TERM_NULL
                     : take_root(parser, "section") ? TERM_SECTION
                                                    : TERM_PATH;
        return term->kind == TERM_NULL ||
               (term->kind == TERM_SECTION ? parse_section(parser, start, term)
                                           : parse_path(parser, term));
    }
    return add_expression(parser, start,
                          arena_string(&parser->rules->arena, start, (size_t)(parser->at - start)),
                          term);
}

static bool parse_assignment(struct parser *parser, struct state_rule *rule)
{
    peek(parser);
    const char *start = parser->at;
    if (!parse_term(parser, &rule->target))
        return false;
    if (!rule->target.path) {
        parser->at = start;
        return refuse(parser,
                      "a rule starts with the path that it sets, such as thread[field/pid]/name");
    }
    if (!take(parser, "="))
        return refuse(parser, "expected '='; a rule is EVENT => PATH = VALUE");
    if (!parse_term(parser, &rule->value))
        return false;
    if (take_word(parser, "if") &&
        !(parse_term(parser, &rule->condition[0]) &&
          (!((rule->wants_unequal = take(parser, "!=")) || take(parser, "==")) ||
           parse_term(parser, &rule->condition[1]))))
        return false;
    return (rule->text =
                arena_string(&parser->rules->arena, start, (size_t)(parser->at - start))) ||
           fail_memory(parser->error);
}

/* Terms are numbered among all the expressions until their rule is whole. */
static void renumber(struct term *term, uint32_t first)
{
    if (term->kind == TERM_EVENT || term->kind == TERM_SECTION)
        term->expression -= first;
    for (const struct path_segment *segment = term->path; segment; segment = segment->next)
        renumber((struct term *)&segment->key, first);
}

/* One in a string is none. */
static const char *find_arrow(const char *line)
{
    const char *arrow = strstr(line, "=>");
    return arrow && strcspn(line, "\"'") > (size_t)(arrow - line) ? arrow : NULL;
}

static bool take_use(struct parser *parser)
{
    const char *start = parser->at;
    bool found = take_word(parser, "use") && take_word(parser, "scheduler") &&
                 (!peek(parser) || *parser->at == '#');
    parser->at = found ? parser->at : start;
    parser->rules->uses_scheduler |= found;
    return found;
}

static bool parse_line(struct parser *parser, const char *events)
{
    struct state_rules *rules = parser->rules;
    const char *arrow = events ? NULL : find_arrow(parser->line);
    if (!peek(parser) || *parser->at == '#' || (!events && take_use(parser)))
        return true;
    struct state_rule rule = {.events = events ? events : "*"};
    if (arrow) {
        size_t size = (size_t)(arrow - parser->at);
        while (size && strchr(" \t", parser->at[size - 1]))
            size--;
        if (size == 0)
            return refuse(parser, "expected the name of an event before \"=>\"");
        rule.events = arena_string(&rules->arena, parser->at, size);
        parser->at = arrow + 2;
    }
    uint32_t first = (uint32_t)rules->expressions.count;
    bool is_quoted = take(parser, "\"");
    if (!parse_assignment(parser, &rule))
        return false;
    if ((is_quoted && !take(parser, "\"")) || (peek(parser) && *parser->at != '#'))
        return refuse(parser, is_quoted
                                  ? "expected a closing quote"
                                  : "expected the end of the rule; arithmetic goes in parentheses");
    struct term *terms[] = {&rule.target, &rule.value, &rule.condition[0], &rule.condition[1]};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        renumber(terms[i], first);
    rule.expression_count = (uint32_t)rules->expressions.count - first;
    rule.expressions = ARENA_ARRAY(&rules->arena, struct expression *, rule.expression_count);
    for (uint32_t i = 0; rule.expressions && i < rule.expression_count; i++)
        rule.expressions[i] = rules->expressions.items[first + i];
    return (rule.events && rule.expressions && VECTOR_PUSH(&rules->list, rule)) ||
           fail_memory(parser->error);
}

bool rules_add_text(struct state_rules *rules, const char *text, const char *place,
                    const char *events, struct spur_error *error)
{
    struct parser parser = {.rules = rules, .error = error, .place = place};
    for (size_t size; *text;
         text += size + (text[size] == '\r' && text[size + 1] == '\n') + (text[size] != '\0')) {
        size = strcspn(text, "\r\n");
        parser.line_number++;
        parser.depth = 0;
        if (!(parser.at = parser.line = arena_string(&rules->arena, text, size)))
            return fail_memory(error);
        if (size > LIMIT_RULE_BYTES)
            return refuse(&parser, "the line is longer than the limit of 4096 bytes");
        if (!parse_line(&parser, events))
            return false;
    }
    return true;
}
