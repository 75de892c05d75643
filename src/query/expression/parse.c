#include "base/unicode.h"
#include "model/limits.h"
#include "model/spelling.h"
#include "query/expression/expression.h"

const char *const own_value_names[OWN_COUNT] = {"name",   "time",    "duration", "level",
                                                "stream", "trace",   "process",  "thread",
                                                "cpu",    "message", "phase",    "thread_name"};

const char *const level_words[SYSLOG_DEBUG + 1] = {"emergency", "alert",  "critical", "error",
                                                   "warning",   "notice", "info",     "debug"};

/* Longer spellings come first. The ranks are C's, but that bits bind tighter than comparisons. */
static const struct binary_operator {
    const char *text;
    enum filter_code code;
    int rank;
} operators[] = {
    {"||", FILTER_OR_ELSE, 1},   {"&&", FILTER_AND_THEN, 2},   {"==", FILTER_EQUAL, 3},
    {"!=", FILTER_UNEQUAL, 3},   {"<<", FILTER_SHIFT_LEFT, 8}, {">>", FILTER_SHIFT_RIGHT, 8},
    {"<=", FILTER_AT_MOST, 4},   {">=", FILTER_AT_LEAST, 4},   {"~", FILTER_MATCH, 3},
    {"<", FILTER_LESS, 4},       {">", FILTER_GREATER, 4},     {"|", FILTER_BIT_OR, 5},
    {"^", FILTER_BIT_XOR, 6},    {"&", FILTER_BIT_AND, 7},     {"+", FILTER_ADD, 9},
    {"-", FILTER_SUBTRACT, 9},   {"*", FILTER_MULTIPLY, 10},   {"/", FILTER_DIVIDE, 10},
    {"%", FILTER_REMAINDER, 10},
};

struct parser {
    struct expression *expression;
    struct spur_error *error;
    const char *at;
    unsigned depth;
    unsigned node_count;
    struct reference **last_reference;
};

static void *refuse(struct parser *parser, const char *at, const char *cause)
{
    const char *text = parser->expression->text;
    size_t column = 1;
    for (const char *before = text; before < at; before++)
        column += (*before & 0xC0) != 0x80;
    if (*at)
        error_set(parser->error, SPUR_EUSAGE, "%s: column %zu, at '%.24s': %s",
                  parser->expression->place, column, at, cause);
    else
        error_set(parser->error, SPUR_EUSAGE, "%s: column %zu, at the end: %s",
                  parser->expression->place, column, cause);
    return NULL;
}

static void *checked(struct parser *parser, void *memory)
{
    if (!memory)
        error_set(parser->error, SPUR_ENOMEM, "out of memory");
    return memory;
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

static bool take(struct parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static bool is_digit(char character)
{
    return digit_value(character) < 10;
}

static bool is_name_character(char character)
{
    char lower = character | 0x20;
    return character == '_' || is_digit(character) || (lower >= 'a' && lower <= 'z') ||
           character & 0x80;
}

static struct node *new_node(struct parser *parser, struct node node)
{
    node.stack = MAX(node.left ? node.left->stack : 1, node.right ? node.right->stack + 1 : 1);
    if (++parser->node_count > LIMIT_EXPRESSION_TERMS)
        return refuse(parser, parser->at, "the expression has more terms than the limit of 4096");
    if (node.stack > FILTER_STACK)
        return refuse(parser, parser->at, "the expression is nested too deeply");
    return checked(parser, arena_copy(&parser->expression->arena, &node, sizeof node));
}

static struct node *new_constant(struct parser *parser, struct filter_value value)
{
    return new_node(parser, (struct node){.code = FILTER_CONSTANT, .constant = value});
}

/* Whether the text starts with that form, in which 0 stands for any digit. */
static bool has_form(const char *text, const char *form)
{
    while (*form && (*form == '0' ? is_digit(*text) : *text == *form))
        text++, form++;
    return !*form;
}

/* A time of day as Spur prints it, perhaps after a date, is a text even without quotes. */
static size_t size_of_clock_time(const char *start)
{
    size_t date_size = has_form(start, "0000-00-00 ") ? strlen("0000-00-00 ") : 0;
    return has_form(start + date_size, "00:00:00")
               ? date_size + strspn(start + date_size, "0123456789:.")
               : 0;
}

/* A length of time as Spur prints it: "1.5 ms", or "1,234,567 ns". Returns its end, or NULL. */
static const char *take_spaced_duration(const char *at, int64_t *duration_ns)
{
    char text[48];
    size_t size = 0;
    bool is_grouped = false;
    for (; size < sizeof text / 2 && (is_digit(*at) || *at == '.' || has_form(at, ",000")); at++) {
        is_grouped |= *at == ',';
        text[size] = *at;
        size += *at != ',';
    }
    if (*at++ != ' ' || is_digit(*at) || !is_name_character(*at) ||
        (is_grouped && !has_form(at, "ns")))
        return NULL;
    while (size < sizeof text - 1 && is_name_character(*at))
        text[size++] = *at++;
    text[size] = '\0';
    return duration_parse(text, duration_ns) ? at : NULL;
}

static struct node *parse_printed_time(struct parser *parser, bool *is_one)
{
    struct filter_value value = {.kind = FILTER_UNSIGNED};
    const char *start = parser->at, *end = take_spaced_duration(start, &value.as.i64);
    if (!end && (value.size = (uint32_t)size_of_clock_time(start))) {
        value.kind = FILTER_TEXT;
        value.as.text =
            checked(parser, arena_string(&parser->expression->arena, start, value.size));
        end = start + value.size;
    }
    if (!(*is_one = end != NULL) || (value.size && !value.as.text))
        return NULL;
    parser->at = end;
    return new_constant(parser, value);
}

static struct node *parse_number(struct parser *parser)
{
    bool is_time;
    struct node *time = parse_printed_time(parser, &is_time);
    if (is_time)
        return time;
    const char *start = parser->at, *end = start;
    bool has_base = start[0] == '0' && ((start[1] | 0x20) == 'x' || (start[1] | 0x20) == 'b');
    while (is_name_character(*end) || *end == '.' ||
           (!has_base && (*end == '-' || *end == '+') && (end[-1] | 0x20) == 'e'))
        end++;
    char *text =
        checked(parser, arena_string(&parser->expression->arena, start, (size_t)(end - start)));
    if (!text)
        return NULL;
    parser->at = end;
    struct filter_value value = {.kind = FILTER_UNSIGNED};
    struct spur_value number;
    uint8_t wide[WIDE_INTEGER_ROOM];
    if (has_base) {
        unsigned base = (text[1] | 0x20) == 'x' ? 16 : 2;
        bool is_valid = text[2] != '\0';
        for (const char *digit = text + 2; *digit && is_valid; digit++)
            is_valid = digit_value(*digit) < base &&
                       !__builtin_mul_overflow(value.as.u64, base, &value.as.u64) &&
                       !__builtin_add_overflow(value.as.u64, digit_value(*digit), &value.as.u64);
        return is_valid ? new_constant(parser, value)
                        : refuse(parser, start, "this is no number of up to 64 bits");
    }
    if (!spells_number(text, strlen(text), &number, wide))
        return duration_parse(text, &value.as.i64)
                   ? new_constant(parser, value)
                   : refuse(parser, start,
                            "this is no number, nor a time in ns, us, ms, s, min or h");
    if (number.kind == SPUR_KIND_WIDE_INTEGER)
        return refuse(
            parser, start,
            "the integer does not fit 64 bits; put it in quotes to compare it with a wider field");
    value.kind = number.kind == SPUR_KIND_FLOAT ? FILTER_FLOAT : FILTER_UNSIGNED;
    value.as.u64 = number.as.u64;
    return new_constant(parser, value);
}

/* A backslash before anything else stays, so that it can escape a character of a glob. */
static char *parse_string(struct parser *parser, uint32_t *size)
{
    static const char escapes[] = "n\nt\tr\r\\\\\"\"''";
    const char *start = parser->at, *at = start + 1, *end = at;
    while (*end && *end != *start)
        end += 1 + (*end == '\\' && end[1]);
    if (!*end)
        return refuse(parser, start, "the string has no closing quote");
    char *text = checked(parser, arena_take(&parser->expression->arena, (size_t)(end - start))),
         *out = text;
    for (; text && at < end; out++) {
        *out = *at++;
        if (*out == '\\' && *at == 'x' && digit_value(at[1]) < 16 && digit_value(at[2]) < 16) {
            *out = (char)(digit_value(at[1]) << 4 | digit_value(at[2]));
            at += 3;
            continue;
        }
        for (const char *escape = escapes; *out == '\\' && *escape; escape += 2)
            if (*escape == *at) {
                *out = escape[1];
                at++;
                break;
            }
    }
    if (text)
        *out = '\0';
    *size = (uint32_t)(out - text);
    parser->at = end + 1;
    return text;
}

static char *parse_name(struct parser *parser)
{
    peek(parser);
    const char *start = parser->at;
    while (is_name_character(*parser->at))
        parser->at++;
    if (parser->at == start)
        return refuse(parser, start, "expected a name");
    return checked(parser,
                   arena_string(&parser->expression->arena, start, (size_t)(parser->at - start)));
}

static bool parse_subscript(struct parser *parser, struct path_step *step)
{
    char first = peek(parser);
    const char *start = parser->at;
    if (first == '"' || first == '\'') {
        if (!(step->name = parse_string(parser, &(uint32_t){0})))
            return false;
    } else {
        char *end;
        unsigned long long index = strtoull(start, &end, 10);
        if (!is_digit(first) || index > UINT32_MAX)
            return refuse(parser, start, "expected a position from 0, or a name in quotes");
        step->index = (uint32_t)index;
        parser->at = end;
    }
    return take(parser, ']') || refuse(parser, parser->at, "expected ']'");
}

static int find_own_value(const char *name, int count)
{
    for (int own = 0; name && own < count; own++)
        if (strcmp(own_value_names[own], name) == 0)
            return own;
    return -1;
}

static bool place_reference(struct parser *parser, const char *start, struct reference *reference)
{
    const char *first = reference->steps->name;
    bool has_name_next = reference->step_count > 1 && reference->steps[1].name;
    bool is_event = has_name_next && strcmp(first, "event") == 0;
    reference->scopes = !has_name_next                  ? IN_PAYLOAD | IN_CONTEXT
                        : strcmp(first, "fields") == 0  ? IN_PAYLOAD
                        : strcmp(first, "context") == 0 ? IN_CONTEXT
                                                        : IN_PAYLOAD | IN_CONTEXT;
    reference->is_bare = !is_event && reference->scopes == (IN_PAYLOAD | IN_CONTEXT);
    reference->scopes |= reference->is_bare ? IN_END : 0;
    reference->steps += !reference->is_bare;
    reference->step_count -= !reference->is_bare;
    if (is_event && strcmp(reference->steps->name, "end") == 0) {
        reference->scopes = IN_END;
        reference->steps++;
        return (--reference->step_count && reference->steps->name) ||
               refuse(parser, start,
                      "after \"event.end.\" comes the name of a field of the span's end");
    }
    int own = find_own_value(reference->steps->name, is_event             ? OWN_COUNT
                                                     : reference->is_bare ? BARE_OWN_COUNT
                                                                          : 0);
    if (is_event && own < 0)
        return refuse(parser, start,
                      "after \"event.\" comes name, time, duration, level, stream, trace, process, "
                      "thread, thread_name, cpu, message, phase or end");
    if (own >= 0 && reference->step_count > 1)
        return refuse(parser, start,
                      "this is the event's own value, which has no parts; put \"fields.\" or "
                      "\"context.\" before a field of that name");
    if (own >= 0) {
        reference->scopes = 0;
        reference->own = (enum own_value)own;
    }
    return true;
}

static struct node *parse_binary(struct parser *parser, int lowest_rank);

static bool parse_lookup_steps(struct parser *parser, struct lookup *lookup)
{
    struct arena *arena = &parser->expression->arena;
    const struct lookup_step **link = &lookup->steps;
    for (bool has_name = true; has_name || peek(parser) == '['; has_name = take(parser, '/')) {
        struct lookup_step *step = checked(parser, ARENA_NEW(arena, struct lookup_step));
        const char *name = !step ? NULL : has_name ? parse_name(parser) : "";
        if (!name ||
            !(step->name = checked(
                  parser, arena_printf(arena, "%s%s", has_name && lookup->steps ? "/" : "", name))))
            return false;
        step->name_size = strlen(step->name);
        if (take(parser, '[') &&
            !((step->key = parse_binary(parser, 0)) &&
              (take(parser, ']') || refuse(parser, parser->at, "expected ']'"))))
            return false;
        lookup->key_count += step->key != NULL;
        *link = step;
        link = &step->next;
    }
    return take(parser, ')') ||
           refuse(parser, parser->at, "expected '/' or ')', as in state(thread[tid]/name)");
}

static struct node *parse_lookup(struct parser *parser, const char *start)
{
    struct expression *expression = parser->expression;
    struct lookup *lookup = checked(parser, ARENA_NEW(&expression->arena, struct lookup));
    struct reference *reference = checked(parser, ARENA_NEW(&expression->arena, struct reference));
    if (++parser->depth > LIMIT_EXPRESSION_DEPTH)
        return refuse(parser, start, "the expression is nested more deeply than the limit of 64");
    if (!lookup || !reference || !parse_lookup_steps(parser, lookup) ||
        !(lookup->text = checked(
              parser, arena_string(&expression->arena, start, (size_t)(parser->at - start)))))
        return NULL;
    parser->depth--;
    lookup->next = expression->lookups;
    reference->lookup = expression->lookups = lookup;
    reference->own = OWN_COUNT;
    return new_node(parser, (struct node){.code = FILTER_LOAD, .reference = reference});
}

static struct node *parse_reference(struct parser *parser)
{
    const char *start = parser->at;
    struct path_step steps[LIMIT_NESTING_DEPTH] = {{parse_name(parser), 0}};
    uint32_t count = 1;
    if (!steps->name)
        return NULL;
    if (strcmp(steps->name, "true") == 0 || strcmp(steps->name, "false") == 0)
        return new_constant(parser, filter_truth(steps->name[0] == 't'));
    if (strcmp(steps->name, "state") == 0 && take(parser, '('))
        return parse_lookup(parser, start);
    for (char mark; (mark = peek(parser)) == '.' || mark == '['; count++) {
        if (count == COUNT_OF(steps))
            return refuse(parser, parser->at, "the name has too many parts");
        parser->at++;
        if (mark == '.' ? !(steps[count].name = parse_name(parser))
                        : !parse_subscript(parser, &steps[count]))
            return NULL;
    }
    struct arena *arena = &parser->expression->arena;
    struct reference *reference = checked(parser, ARENA_NEW(arena, struct reference));
    if (!reference ||
        !(reference->steps = checked(parser, arena_copy(arena, steps, count * sizeof *steps))))
        return NULL;
    reference->step_count = count;
    *parser->last_reference = reference;
    parser->last_reference = &reference->next;
    return place_reference(parser, start, reference)
               ? new_node(parser, (struct node){.code = FILTER_LOAD, .reference = reference})
               : NULL;
}

static const char *explain_stray(char character, const char *otherwise)
{
    return character == '=' ? "write == to compare"
           : character == ':'
               ? "put an event's name in quotes, as in name == \"shop:request\", and a time too"
           : character == ')' ? "this closes nothing, or a value is missing before it"
                              : otherwise;
}

static struct node *parse_operand(struct parser *parser);

static struct node *parse_bare_operand(struct parser *parser)
{
    char first = peek(parser);
    if (is_digit(first) || (first == '.' && is_digit(parser->at[1])))
        return parse_number(parser);
    if (is_name_character(first))
        return parse_reference(parser);
    if (first == '"' || first == '\'') {
        struct filter_value text = {.kind = FILTER_TEXT};
        return (text.as.text = parse_string(parser, &text.size)) ? new_constant(parser, text)
                                                                 : NULL;
    }
    if (!first || !strchr("(!-~", first))
        return refuse(parser, parser->at, "expected a value");
    if (++parser->depth > LIMIT_EXPRESSION_DEPTH)
        return refuse(parser, parser->at,
                      "the expression is nested more deeply than the limit of 64");
    parser->at++;
    struct node *inner = first == '(' ? parse_binary(parser, 0) : parse_operand(parser);
    parser->depth--;
    if (!inner || first == '(')
        return !inner || take(parser, ')')
                   ? inner
                   : refuse(parser, parser->at,
                            explain_stray(*parser->at, "expected an operator or ')'"));
    return new_node(parser, (struct node){.code = first == '!'   ? FILTER_NOT
                                                  : first == '-' ? FILTER_NEGATE
                                                                 : FILTER_COMPLEMENT,
                                          .left = inner});
}

/* Notes that the node's text reaches from there to here. Accepts NULL. */
static struct node *with_source(const struct parser *parser, struct node *node, const char *start)
{
    const char *end = parser->at;
    while (end > start && strchr(" \t\r\n", end[-1]))
        end--;
    if (node) {
        node->source = start;
        node->source_bytes = (uint32_t)(end - start);
    }
    return node;
}

static struct node *parse_operand(struct parser *parser)
{
    peek(parser);
    const char *start = parser->at;
    return with_source(parser, parse_bare_operand(parser), start);
}

/* Whether it is the event's time, perhaps moved by a length of time. */
static bool is_time(const struct node *node)
{
    if (node->code == FILTER_ADD)
        return is_time(node->left) || is_time(node->right);
    if (node->code == FILTER_SUBTRACT)
        return is_time(node->left) && !is_time(node->right);
    return node_own_value(node) == OWN_TIME;
}

/* Reads the texts in a sum as times. */
static bool take_times(struct parser *parser, struct node *node)
{
    if (node->code == FILTER_ADD || node->code == FILTER_SUBTRACT)
        return take_times(parser, node->left) && take_times(parser, node->right);
    /* Nanoseconds have no fraction, so nine decimals are seconds as Spur prints them. */
    if (node->code == FILTER_CONSTANT && node->constant.kind == FILTER_FLOAT &&
        strspn(node->source, "0123456789") + strlen(".000000000") == node->source_bytes &&
        has_form(node->source + strspn(node->source, "0123456789"), ".000000000")) {
        node->constant = (struct filter_value){.kind = FILTER_TEXT, .size = node->source_bytes};
        if (!(node->constant.as.text =
                  checked(parser, arena_string(&parser->expression->arena, node->source,
                                               node->source_bytes))))
            return false;
    }
    if (node->code != FILTER_CONSTANT || node->constant.kind != FILTER_TEXT)
        return true;
    struct time_constant time = {{.kind = TIME_SPEC_FROM_ORIGIN}, node};
    if (!spells_timestamp(node->constant.as.text, node->constant.size, &time.spec.ns) &&
        !time_spec_parse(node->constant.as.text, &time.spec))
        return refuse(parser, node->source,
                      "this is no time; write one as for --begin, such as \"2024-05-17 12:00:01\", "
                      "\"12:00\" or \"+1.5s\"");
    node->constant = (struct filter_value){.kind = FILTER_SIGNED};
    return VECTOR_PUSH(&parser->expression->times, time) || fail_memory(parser->error);
}

/* Deals with the constants whose meaning depends on their operator. */
static bool settle_constants(struct parser *parser, struct node *node)
{
    const struct filter_value *glob = &node->right->constant;
    if (node->code == FILTER_MATCH && glob->kind == FILTER_TEXT &&
        glob_has_unknown_class(glob->as.text, glob->size))
        return refuse(parser, node->right->source,
                      "a glob's classes are alnum, alpha, blank, cntrl, digit, graph, lower, "
                      "print, punct, space, upper and xdigit");
    if (node->code != FILTER_SUBTRACT && (node->code < FILTER_EQUAL || node->code >= FILTER_MATCH))
        return true;
    return (!is_time(node->left) || take_times(parser, node->right)) &&
           (!is_time(node->right) || take_times(parser, node->left));
}

static const struct binary_operator *peek_operator(struct parser *parser)
{
    peek(parser);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strncmp(parser->at, operators[i].text, strlen(operators[i].text)) == 0)
            return &operators[i];
    return NULL;
}

static struct node *parse_binary(struct parser *parser, int lowest_rank)
{
    struct node *left = parse_operand(parser);
    int previous_rank = 0;
    for (const struct binary_operator *found;
         left && (found = peek_operator(parser)) && found->rank >= lowest_rank;) {
        bool is_order = found->code >= FILTER_LESS && found->code <= FILTER_AT_LEAST;
        if (is_order && found->rank == previous_rank)
            return refuse(parser, parser->at,
                          "comparisons cannot be chained; write a < b && b < c");
        previous_rank = found->rank;
        parser->at += strlen(found->text);
        const char *start = left->source;
        struct node *right = parse_binary(parser, found->rank + 1);
        left = right ? new_node(parser,
                                (struct node){.code = found->code, .left = left, .right = right})
                     : NULL;
        if (left && !settle_constants(parser, with_source(parser, left, start)))
            return NULL;
    }
    return left;
}

struct expression *expression_parse(const char *text, const char *place, struct spur_error *error)
{
    struct parser parser = {.error = error};
    struct expression *expression = parser.expression =
        checked(&parser, calloc(1, sizeof *expression));
    if (!expression)
        return NULL;
    parser.last_reference = &expression->references;
    parser.at = expression->text = checked(&parser, arena_printf(&expression->arena, "%s", text));
    expression->place = checked(&parser, arena_printf(&expression->arena, "%s", place));
    if (parser.at && expression->place && (expression->root = parse_binary(&parser, 0)) &&
        (!peek(&parser) ||
         refuse(&parser, parser.at,
                explain_stray(*parser.at, "expected an operator, such as && or =="))))
        return expression;
    expression_free(expression);
    return NULL;
}

void expression_free(struct expression *expression)
{
    if (!expression)
        return;
    for (struct lookup *lookup = expression->lookups; lookup; lookup = lookup->next)
        history_free(&lookup->history);
    VECTOR_FREE(&expression->times);
    arena_free(&expression->arena);
    free(expression);
}

bool expression_uses(const struct expression *expression, enum own_value own)
{
    for (const struct reference *reference = expression->references; reference;
         reference = reference->next)
        if (!reference->scopes && reference->own == own)
            return true;
    return false;
}

bool expression_uses_end(const struct expression *expression)
{
    for (const struct reference *reference = expression->references; reference;
         reference = reference->next)
        if (reference->scopes == IN_END)
            return true;
    return false;
}

static const struct node *text_of_test(const struct node *test)
{
    return test->code != FILTER_MATCH && test->right->code == FILTER_LOAD ? test->left
                                                                          : test->right;
}

bool node_tests_name(const struct node *node)
{
    if (node->code != FILTER_EQUAL && node->code != FILTER_UNEQUAL && node->code != FILTER_MATCH)
        return false;
    const struct node *text = text_of_test(node);
    return text->code == FILTER_CONSTANT && text->constant.kind == FILTER_TEXT &&
           node_own_value(text == node->left ? node->right : node->left) == OWN_NAME;
}

bool node_test_takes(const struct node *test, const char *name)
{
    struct filter_value value = {
        .kind = FILTER_TEXT, .size = (uint32_t)strlen(name), .as.text = name};
    return filter_compare(test->code == FILTER_MATCH ? FILTER_MATCH : FILTER_EQUAL, &value,
                          &text_of_test(test)->constant);
}

bool expression_is_duration(const struct expression *expression)
{
    return node_own_value(expression->root) == OWN_DURATION;
}

bool expression_is_truth(const struct expression *expression)
{
    enum filter_code code = expression->root->code;
    return code == FILTER_CONSTANT ? expression->root->constant.is_truth
                                   : (code >= FILTER_AND_THEN && code <= FILTER_NOT) ||
                                         (code >= FILTER_EQUAL && code <= FILTER_MATCH);
}

bool expression_needs_start(const struct expression *expression)
{
    for (size_t i = 0; i < expression->times.count; i++)
        if (time_spec_needs_start(&expression->times.items[i].spec))
            return true;
    return false;
}

void expression_resolve_times(struct expression *expression, int64_t start_ns, bool in_utc)
{
    for (size_t i = 0; i < expression->times.count; i++) {
        struct time_constant *time = &expression->times.items[i];
        time->node->constant.as.i64 = time_spec_resolve(&time->spec, start_ns, in_utc);
        time_spec_fix(&time->spec, start_ns, time->node->constant.as.i64);
    }
}
