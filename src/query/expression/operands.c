/*
 * Warnings about operators whose result no event can change: a text against a number, or a word
 * that nothing is called. One class in which the operands fit is enough for there to be none.
 */
#include "base/nearest.h"
#include "model/spelling.h"
#include "query/expression/checks.h"

#define SOURCE_OF(node) (int)MIN((node)->source_bytes, 80), (node)->source

enum sort {
    SORT_MISSING,
    SORT_UNKNOWN, /* only the value can tell */
    SORT_NUMBER,
    SORT_WIDE,
    SORT_LABELLED,
    SORT_TEXT,
    SORT_BYTES,
    SORT_COMPOUND,
};

static const char *const sort_names[] = {[SORT_NUMBER] = "a number",
                                         [SORT_WIDE] = "a number",
                                         [SORT_LABELLED] = "an enumeration",
                                         [SORT_TEXT] = "a text",
                                         [SORT_BYTES] = "a blob",
                                         [SORT_COMPOUND] = "an array or a structure"};

struct checking {
    const struct expression *expression;
    const struct vocabulary *vocabulary;
    struct notices *notices;
};

/* Sorts */

static bool is_text_constant(const struct node *node)
{
    return node->code == FILTER_CONSTANT && node->constant.kind == FILTER_TEXT;
}

/* NULL if the class lacks it, or only the value can tell. */
static const struct spur_type *type_of_field(const struct node *node,
                                             const struct event_class *class, bool *is_there)
{
    struct load load;
    const struct spur_type *type;
    *is_there =
        reference_follow(node->reference, class, &load, NULL, &type) == node->reference->step_count;
    return *is_there ? type : NULL;
}

static enum sort sort_of(const struct node *node, const struct event_class *class)
{
    if (node->code != FILTER_LOAD)
        return is_text_constant(node) ? SORT_TEXT : SORT_NUMBER;
    if (node->reference->lookup)
        return SORT_UNKNOWN;
    enum own_value own = node_own_value(node);
    if (own != OWN_COUNT)
        return own == OWN_NAME || own == OWN_STREAM || own == OWN_TRACE || own == OWN_MESSAGE ||
                       own == OWN_PHASE || own == OWN_THREAD_NAME
                   ? SORT_TEXT
                   : SORT_NUMBER;
    bool is_there;
    const struct spur_type *type = type_of_field(node, class, &is_there);
    if (!type)
        return is_there ? SORT_UNKNOWN : SORT_MISSING;
    return type->kind == SPUR_KIND_STRING                                    ? SORT_TEXT
           : type->kind == SPUR_KIND_BLOB                                    ? SORT_BYTES
           : type->kind == SPUR_KIND_STRUCT || type->kind == SPUR_KIND_ARRAY ? SORT_COMPOUND
           : type->labels                                                    ? SORT_LABELLED
           : type->size_bits > 64                                            ? SORT_WIDE
                                                                             : SORT_NUMBER;
}

static bool is_numeric(enum sort sort)
{
    return sort >= SORT_NUMBER && sort <= SORT_LABELLED;
}

static bool do_fit(enum filter_code code, enum sort left, enum sort right)
{
    if (left == SORT_UNKNOWN || right == SORT_UNKNOWN)
        return true;
    if (code == FILTER_MATCH)
        return right == SORT_TEXT && left >= SORT_LABELLED && left <= SORT_BYTES;
    if (is_numeric(left) && is_numeric(right))
        return true;
    if (code < FILTER_EQUAL || code > FILTER_MATCH)
        return false;
    enum sort other = left == SORT_TEXT ? right : right == SORT_TEXT ? left : SORT_MISSING;
    if (other == SORT_TEXT || other == SORT_WIDE)
        return true;
    return code <= FILTER_UNEQUAL &&
           (left == right || other == SORT_LABELLED || other == SORT_BYTES);
}

static const char *advise(enum filter_code code, enum sort left, enum sort right)
{
    if (code == FILTER_MATCH)
        return "~ takes a text and a glob in quotes";
    if (left == SORT_COMPOUND || right == SORT_COMPOUND)
        return "name one of its elements or members";
    if (code < FILTER_EQUAL || code > FILTER_MATCH)
        return "only numbers can be calculated with";
    if ((left == SORT_LABELLED || right == SORT_LABELLED) &&
        (left == SORT_TEXT || right == SORT_TEXT))
        return "labels have no order, so use == or a number";
    return "they are never equal, nor in any order; a text is written in quotes, and a number "
           "without";
}

static bool check_sorts(const struct checking *checking, const struct node *node)
{
    const struct vocabulary *vocabulary = checking->vocabulary;
    enum sort left = SORT_MISSING, right = SORT_MISSING;
    for (size_t i = 0; i < vocabulary->class_count; i++) {
        enum sort first = sort_of(node->left, vocabulary->classes[i]),
                  second = node->right ? sort_of(node->right, vocabulary->classes[i]) : SORT_NUMBER;
        if (first == SORT_MISSING || second == SORT_MISSING)
            continue;
        if (do_fit(node->code, first, second))
            return true;
        left = first;
        right = second;
    }
    if (left && node->right)
        notices_warn(checking->notices, "%s: %.*s is %s, and %.*s is %s; %s",
                     checking->expression->place, SOURCE_OF(node->left), sort_names[left],
                     SOURCE_OF(node->right), sort_names[right], advise(node->code, left, right));
    else if (left)
        notices_warn(checking->notices, "%s: %.*s is %s; %s", checking->expression->place,
                     SOURCE_OF(node->left), sort_names[left], advise(node->code, left, right));
    return false;
}

/* Words */

struct word_search {
    enum filter_code code; /* FILTER_EQUAL or FILTER_MATCH */
    const struct filter_value *text;
    struct nearest nearest;
    bool is_found;
};

static void offer(struct word_search *search, const char *word)
{
    struct filter_value value = {
        .kind = FILTER_TEXT, .size = (uint32_t)strlen(word), .as.text = word};
    search->is_found = search->is_found || filter_compare(search->code, &value, search->text);
    if (!search->is_found)
        nearest_consider(&search->nearest, word);
}

static void offer_all(struct word_search *search, const struct word_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        offer(search, words->items[i]);
}

static void offer_labels(struct word_search *search, const struct vocabulary *vocabulary,
                         const struct node *field)
{
    for (size_t i = 0; i < vocabulary->class_count && !search->is_found; i++) {
        enum sort sort = sort_of(field, vocabulary->classes[i]);
        /* Where the field is a text, any word may turn up. */
        search->is_found = sort == SORT_UNKNOWN || sort == SORT_TEXT || sort == SORT_BYTES;
        const struct spur_type *type =
            sort == SORT_LABELLED ? type_of_field(field, vocabulary->classes[i], &(bool){0}) : NULL;
        for (uint32_t j = 0; type && j < type->labels->count; j++)
            offer(search, type->labels->items[j].name);
    }
}

/* Offers every word that the value can be, and returns what such a word is called. */
static const char *offer_words(struct word_search *search, const struct vocabulary *vocabulary,
                               const struct node *value)
{
    switch (node_own_value(value)) {
    case OWN_NAME:
        search->is_found = vocabulary_may_number(vocabulary, search->nearest.wanted);
        offer_all(search, &vocabulary->event_names);
        return "event name";
    case OWN_STREAM:
        offer_all(search, &vocabulary->stream_names);
        return "stream name";
    case OWN_TRACE:
        offer_all(search, &vocabulary->trace_names);
        return "trace's path";
    case OWN_PHASE:
        offer(search, phase_name(PHASE_BEGIN));
        offer(search, phase_name(PHASE_END));
        return "phase";
    case OWN_LEVEL:
        for (size_t i = 0; i < COUNT_OF(level_words); i++) {
            search->is_found |=
                spells_word(search->text->as.text, search->text->size, level_words[i]);
            offer(search, level_words[i]);
        }
        return "level";
    default:
        if (value->code == FILTER_LOAD && value->reference->scopes)
            offer_labels(search, vocabulary, value);
        return "label";
    }
}

/* Whether a word that is like no other may be meant for a field, of which another warning tells. */
static bool may_mean_field(const struct vocabulary *vocabulary, const struct node *value,
                           const struct nearest *nearest)
{
    enum own_value own = node_own_value(value);
    if (own == OWN_COUNT || !value->reference->is_bare ||
        nearest->distance <= 2 * (size_t)SLIP_DISTANCE)
        return false;
    for (size_t i = 0; i < vocabulary->class_count; i++)
        if (place_of_name(vocabulary->classes[i], IN_PAYLOAD | IN_CONTEXT, own_value_names[own], 0)
                .type)
            return true;
    return false;
}

static void check_word(const struct checking *checking, enum filter_code code,
                       const struct node *value, const struct node *word)
{
    struct word_search search = {code == FILTER_MATCH ? FILTER_MATCH : FILTER_EQUAL,
                                 &word->constant, .nearest.wanted = word->constant.as.text};
    const char *kind = offer_words(&search, checking->vocabulary, value);
    if (search.is_found || !search.nearest.word ||
        may_mean_field(checking->vocabulary, value, &search.nearest))
        return;
    if (code != FILTER_MATCH && strpbrk(search.nearest.wanted, "*?"))
        notices_warn(checking->notices, "%s: no %s is %.*s; write ~ to match a glob",
                     checking->expression->place, kind, SOURCE_OF(word));
    else
        notices_warn(checking->notices, "%s: no %s %s %.*s; the nearest is \"%s\"",
                     checking->expression->place, kind, code == FILTER_MATCH ? "matches" : "is",
                     SOURCE_OF(word), search.nearest.word);
}

/* Times */

/* Whether it is made of numbers alone. A time in quotes is signed, and no other constant is. */
static bool work_out_number(const struct node *node, struct filter_value *number)
{
    struct filter_value left, right;
    if (node->code == FILTER_CONSTANT)
        *number = node->constant;
    else if (node->code > FILTER_MATCH && work_out_number(node->left, &left) &&
             work_out_number(node->right, &right))
        *number = filter_work_out(node->code, &left, &right);
    else
        return false;
    return filter_is_number(number) &&
           (node->code != FILTER_CONSTANT || number->kind != FILTER_SIGNED);
}

/* Seconds, a length of time or a date without its quotes is far too small as nanoseconds. */
static void check_time(const struct checking *checking, const struct node *bound)
{
    struct filter_value number;
    if (work_out_number(bound, &number) && filter_to_double(&number) > 0 &&
        filter_to_double(&number) * 1000 < (double)checking->vocabulary->start_ns)
        notices_warn(checking->notices,
                     "%s: %.*s counts nanoseconds from the clock's origin, and so is long before "
                     "the trace; put a time in quotes to write it as for --begin",
                     checking->expression->place, SOURCE_OF(bound));
}

static void check_operator(const struct checking *checking, const struct node *node)
{
    enum filter_code code = node->code;
    if (code < FILTER_EQUAL || code > FILTER_MATCH) {
        check_sorts(checking, node);
        return;
    }
    bool is_turned = code != FILTER_MATCH && node->right->code == FILTER_LOAD;
    const struct node *value = is_turned ? node->right : node->left,
                      *other = is_turned ? node->left : node->right;
    bool names_level =
        code != FILTER_MATCH && node_own_value(value) == OWN_LEVEL && is_text_constant(other);
    if (!names_level && !check_sorts(checking, node))
        return;
    if (is_text_constant(other) && (names_level || code <= FILTER_UNEQUAL || code == FILTER_MATCH))
        check_word(checking, code, value, other);
    if (node_own_value(value) == OWN_TIME)
        check_time(checking, other);
}

static void check_node(const struct checking *checking, const struct node *node)
{
    if (!node)
        return;
    check_node(checking, node->left);
    check_node(checking, node->right);
    if (node->code >= FILTER_NEGATE)
        check_operator(checking, node);
}

void check_operands(const struct expression *expression, const struct vocabulary *vocabulary,
                    struct notices *notices)
{
    check_node(&(struct checking){expression, vocabulary, notices}, expression->root);
}
