/* The XML encoding. Expat is suspended after each event, so that it can be pulled like the others.
 */
#define XML_DTD /* declares the guards against entity expansion */
#include <expat.h>

#include "formats/modmed/resync.h"
#include "formats/modmed/xml_text.h"

#define EXPAT_IS_AT_LEAST(minor) (XML_MAJOR_VERSION > 2 || XML_MINOR_VERSION >= (minor))

#if EXPAT_IS_AT_LEAST(9)
#define XML_GetCurrentLineNumber XML_GetCurrentLineNumber64
#define XML_GetCurrentColumnNumber XML_GetCurrentColumnNumber64
#define XML_GetCurrentByteIndex XML_GetCurrentByteIndex64
#define XML_GetCurrentByteCount XML_GetCurrentByteCount64
#endif

enum {
    MOST_UNGUARDED_ENTITY_BYTES = 60,
    MOST_ENTITIES = 256, /* Expat may recurse once for each */
    /* Expat keeps every name that it meets, so names that the format lacks are rationed. */
    MOST_STRANGE_NAME_BYTES = 8 << 20,
    BYTES_A_NAME = 128,
    TRIAL_PIECE_BYTES = 1024, /* at first; Expat copies what it is given */
};

struct xml_state {
    struct reader *reader;
    XML_Parser parser;
    enum step step;
    bool is_suspended;
    bool has_all;        /* of the file */
    size_t silent_bytes; /* fed since Expat last reported anything */
    unsigned entity_count;
    struct table strange_names;
    size_t strange_name_bytes;
    unsigned skipped_depth; /* inside an element that is none of the format's */

    /* A parser cannot go on after a fault. The next is given `opening`, and then an event. */
    struct buffer opening;  /* the start tags around the events */
    struct buffer encoding; /* as declared, with a NUL; or empty */
    bool has_declarations;  /* of entities or defaults, which it would lack */
    uint64_t first_offset;  /* what the parser's byte 0, line 1 and column 0 stand for */
    struct place first_place;

    char leaf; /* 't' or 'n' inside such an element, else 0 */
    enum xml_type type;
    bool has_escapes;
    struct buffer text;
};

static struct place current_place(const struct xml_state *state)
{
    uint64_t lines = XML_GetCurrentLineNumber(state->parser) - 1;
    return (struct place){state->first_place.line + lines,
                          XML_GetCurrentColumnNumber(state->parser) +
                              (lines ? 1 : state->first_place.column)};
}

static uint64_t current_offset(const struct xml_state *state)
{
    return state->first_offset + (uint64_t)MAX(XML_GetCurrentByteIndex(state->parser), 0);
}

static void mark_place(struct xml_state *state)
{
    state->reader->here = current_place(state);
}

/* Expat may call a handler or two after it was told to stop. */
static bool enter_handler(struct xml_state *state)
{
    state->silent_bytes = 0;
    return !state->reader->has_ended;
}

static void leave_handler(struct xml_state *state)
{
    if (state->reader->has_ended || state->step != STEP_MORE)
        XML_StopParser(state->parser, !state->reader->has_ended);
}

static const char *without_prefix(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

static bool is_word(const char *text, const char *word)
{
    return spells_word(text, strlen(text), word);
}

static void count_strange_name(struct xml_state *state, const char *name)
{
    size_t size = strlen(name), count = state->strange_names.count;
    reader_needs(state->reader, table_slot(&state->strange_names, name, size));
    state->strange_name_bytes += state->strange_names.count > count ? size + BYTES_A_NAME : 0;
    if (state->strange_name_bytes > MOST_STRANGE_NAME_BYTES)
        reader_report(state->reader, FAULT_LIMIT, "too many different elements and attributes");
}

static void open_root(struct xml_state *state, const char *tag, const char **attributes)
{
    struct reader *reader = state->reader;
    if (!is_word(tag, "trace"))
        reader_report(reader, FAULT_ADVICE, "the root element should be <trace>");
    build_open(reader, !is_word(tag, "s"));
    for (; *attributes && !reader->events_depth && reader->side; attributes += 2) {
        if (strncmp(attributes[0], "xmlns", sizeof "xmlns" - 1) == 0)
            continue;
        struct item item = item_named(without_prefix(attributes[0]),
                                      text_value(attributes[1], strlen(attributes[1])));
        reader_needs(reader, item.role == ITEM_EVENTS || side_items_add(reader->side, &item));
    }
}

/* Returns the name, or NULL. */
static const char *take_attributes(struct xml_state *state, const char **attributes)
{
    const char *name = NULL;
    state->type = XML_UNTYPED;
    state->has_escapes = false;
    for (; *attributes; attributes += 2)
        if (is_word(attributes[0], "name"))
            name = attributes[1];
        else if (is_word(attributes[0], "type"))
            state->type = xml_type_named(without_prefix(attributes[1]));
        else if (is_word(attributes[0], XML_ESCAPES_ATTRIBUTE))
            state->has_escapes = is_word(attributes[1], XML_ESCAPES_VALUE);
        else
            count_strange_name(state, attributes[0]);
    return name;
}

static void skip_element(struct xml_state *state, const char *tag, bool lacks_name)
{
    struct reader *reader = state->reader;
    state->skipped_depth = 1;
    if (reader->events_depth && lacks_name)
        reader_report(reader, FAULT_SPOILS, "an element inside an <r> has no name");
    else if (reader->events_depth)
        reader_report(reader, FAULT_SPOILS, "the element <%s> cannot stand here", tag);
    else if (reader->side)
        reader->side->is_incomplete = true;
}

static char letter_of(const char *tag)
{
    return tag[0] && !tag[1] ? tag[0] | 0x20 : '?';
}

static void open_element(struct xml_state *state, const char *tag, const char *name)
{
    struct reader *reader = state->reader;
    char letter = letter_of(tag);
    if (state->leaf || !strchr("rstn", letter)) {
        skip_element(state, tag, false);
        return;
    }
    if (!name && letter == 's' && !reader->has_events && reader->depth == 1) {
        reader_report(reader, FAULT_ADVICE, "the <s> of events should have the name _events");
        name = reserved_items[ITEM_EVENTS].name;
    }
    if (!reader->levels[reader->depth - 1].is_record) {
        reader->key.role = ITEM_UNRESERVED;
    } else if (name) {
        build_name(reader, name, strlen(name));
    } else {
        skip_element(state, tag, true);
        return;
    }
    state->text.size = 0;
    if (letter == 'r' || letter == 's')
        build_open(reader, letter == 'r');
    else
        state->leaf = letter;
}

static void on_start(void *opaque, const char *tag, const char **attributes)
{
    struct xml_state *state = opaque;
    if (!enter_handler(state))
        return;
    mark_place(state);
    const char *name = take_attributes(state, attributes);
    if (tag[1])
        count_strange_name(state, tag);
    bool has_events = state->reader->has_events, is_root = state->reader->depth == 0;
    if (state->skipped_depth && ++state->skipped_depth > LIMIT_NESTING_DEPTH)
        reader_report(state->reader, FAULT_LIMIT, "elements are nested deeper than %d levels",
                      LIMIT_NESTING_DEPTH);
    else if (is_root)
        open_root(state, without_prefix(tag), attributes);
    else if (!state->skipped_depth)
        open_element(state, without_prefix(tag), name);
    if (UNLIKELY(is_root || has_events != state->reader->has_events))
        buffer_printf(&state->opening, "<%s>", tag);
    leave_handler(state);
}

static struct spur_value take_leaf(struct xml_state *state)
{
    struct buffer *text = &state->text;
    if (state->leaf == 't')
        return xml_text_read(state->reader, text->data,
                             state->has_escapes ? xml_text_unescape(text->data, text->size)
                                                : text->size,
                             state->type);
    /* The end of <n/> takes up no bytes of its own. */
    if (state->reader->is_strict && XML_GetCurrentByteCount(state->parser) > 0)
        reader_report(state->reader, FAULT_BREACH, "null must be written <n/>");
    return plain_value(SPUR_KIND_NULL);
}

static void on_end(void *opaque, const char *tag)
{
    (void)tag;
    struct xml_state *state = opaque;
    struct reader *reader = state->reader;
    if (!enter_handler(state))
        return;
    if (state->skipped_depth) {
        if (--state->skipped_depth == 0 && reader->depth == reader->events_depth && !state->leaf)
            state->step = STEP_OTHER;
    } else if (state->leaf) {
        state->step = build_value(reader, take_leaf(state));
        state->leaf = 0;
    } else {
        state->step = build_close(reader);
    }
    if (state->step != STEP_MORE)
        reader_keep_from(reader, current_offset(state), current_place(state));
    leave_handler(state);
}

static void on_text(void *opaque, const char *text, int size)
{
    struct xml_state *state = opaque;
    struct reader *reader = state->reader;
    if (!enter_handler(state) || state->skipped_depth)
        return;
    if (state->leaf == 't') {
        buffer_append(&state->text, text, (size_t)size);
        if (reader_needs(reader, !state->text.failed) && state->text.size > LIMIT_EVENT_BYTES)
            reader_report(reader, FAULT_LIMIT, "a <t> is past the limit of %d MiB",
                          LIMIT_EVENT_BYTES >> 20);
    } else {
        while (size > 0 && is_xml_space(text[size - 1]))
            size--;
        if (size == 0)
            return;
        mark_place(state);
        reader_report(reader, FAULT_BREACH, "skipped text that stands outside a <t>");
    }
    if (reader->has_ended)
        leave_handler(state);
}

static void refuse(struct xml_state *state, const char *cause)
{
    mark_place(state);
    reader_report(state->reader, FAULT_ENDS, "%s", cause);
    leave_handler(state);
}

static void on_entity(void *opaque, const char *name, int is_parameter, const char *value, int size,
                      const char *base, const char *system, const char *public,
                      const char *notation)
{
    (void)name, (void)base, (void)system, (void)public, (void)notation;
    struct xml_state *state = opaque;
    if (!value)
        refuse(state, "an entity is external, and those are never fetched");
    else if (++state->entity_count > MOST_ENTITIES)
        refuse(state, "too many entities are declared");
    else if (!EXPAT_IS_AT_LEAST(4) && (size > MOST_UNGUARDED_ENTITY_BYTES ||
                                       memchr(value, '&', (size_t)size) || is_parameter))
        refuse(state, "an entity is long or holds others, and Expat before 2.4 sets no limit on "
                      "amplification");
}

static void on_skipped_entity(void *opaque, const char *name, int is_parameter)
{
    (void)name;
    if (!is_parameter)
        refuse(opaque, "an entity is not declared in the file, and none is ever fetched");
}

static void on_comment(void *opaque, const char *text)
{
    (void)text;
    struct xml_state *state = opaque;
    /* Before the root they count, together with the declarations that Expat keeps. */
    if (state->reader->depth)
        state->silent_bytes = 0;
}

static void on_declaration(void *opaque, const char *version, const char *encoding, int standalone)
{
    (void)version, (void)standalone;
    struct xml_state *state = opaque;
    if (encoding)
        buffer_append(&state->encoding, encoding, strlen(encoding) + 1);
}

static void on_doctype(void *opaque, const char *name, const char *system, const char *public,
                       int has_internal_subset)
{
    (void)name, (void)system, (void)public;
    ((struct xml_state *)opaque)->has_declarations = has_internal_subset;
}

/* It has read `opening`, and has no handlers. NULL without memory. */
static XML_Parser make_parser(const struct xml_state *state)
{
    XML_Parser parser = XML_ParserCreate(state->reader->window.is_unicode ? "UTF-8"
                                         : state->encoding.size           ? state->encoding.data
                                                                          : NULL);
    if (parser && state->opening.size &&
        XML_Parse(parser, state->opening.data, (int)state->opening.size, false) != XML_STATUS_OK) {
        XML_ParserFree(parser);
        return NULL;
    }
    return parser;
}

static bool start_parser(struct xml_state *state)
{
    XML_ParserFree(state->parser);
    XML_Parser parser = state->parser = make_parser(state);
    if (!parser)
        return false;
    XML_SetUserData(parser, state);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetCommentHandler(parser, on_comment);
    XML_SetXmlDeclHandler(parser, on_declaration);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    XML_SetEntityDeclHandler(parser, on_entity);
    XML_SetSkippedEntityHandler(parser, on_skipped_entity);
#if EXPAT_IS_AT_LEAST(4)
    XML_SetBillionLaughsAttackProtectionMaximumAmplification(parser, 20.0F);
#endif
    state->first_offset = window_offset(&state->reader->window) - state->opening.size;
    state->first_place = state->reader->here;
    state->first_place.column -= state->opening.size;
    return true;
}

struct xml_trial {
    struct trial *trial;
    XML_Parser parser;
    size_t opening_bytes;
    int depth; /* 0 in the sequence of events */
    bool has_closed;
    uint32_t roles;
};

static size_t trial_offset(const struct xml_trial *own)
{
    int64_t index = XML_GetCurrentByteIndex(own->parser);
    return (size_t)MAX(index - (int64_t)own->opening_bytes, 0);
}

static void on_trial_start(void *opaque, const char *tag, const char **attributes)
{
    struct xml_trial *own = opaque;
    while (*attributes && !is_word(*attributes, "name"))
        attributes += 2;
    bool is_first = own->depth++ == 0 && own->trial->record_count == 0;
    if (own->depth == 2 && *attributes)
        own->roles |= 1u << role_of_name(attributes[1], strlen(attributes[1]));
    /* Only the items of a record have names. */
    own->trial->is_nested |= is_first && *attributes;
    if (own->depth > MOST_LEVELS || (is_first && letter_of(without_prefix(tag)) != 'r')) {
        own->has_closed = true; /* its end may still be reported */
        XML_StopParser(own->parser, false);
    }
}

static void on_trial_end(void *opaque, const char *tag)
{
    (void)tag;
    struct xml_trial *own = opaque;
    own->has_closed |= --own->depth < 0;
    if (own->depth || own->has_closed)
        return;
    size_t end = trial_offset(own) + (size_t)XML_GetCurrentByteCount(own->parser);
    if (!trial_add_record(own->trial, MAX(end, 1u), own->roles, REQUIRED_ROLES) ||
        own->trial->is_nested)
        XML_StopParser(own->parser, false);
}

static void try_xml(void *opaque, struct trial *trial)
{
    const struct xml_state *state = opaque;
    struct reader *reader = state->reader;
    if (trial->bytes[0] != '<' || strchr("/?!", trial->bytes[1]))
        return;
    struct xml_trial own = {trial, make_parser(state), .opening_bytes = state->opening.size};
    if (!reader_needs(reader, own.parser))
        return;
    XML_SetUserData(own.parser, &own);
    XML_SetElementHandler(own.parser, on_trial_start, on_trial_end);
    size_t fed = 0;
    trial->is_sound = true;
    for (size_t size; trial->is_sound && fed < trial->size; fed += size) {
        size = MIN(trial->size - fed, fed + TRIAL_PIECE_BYTES);
        trial->is_sound = XML_Parse(own.parser, trial->bytes + fed, (int)size,
                                    trial->is_last && fed + size == trial->size) == XML_STATUS_OK;
    }
    enum XML_Error code = XML_GetErrorCode(own.parser);
    reader_needs(reader, code != XML_ERROR_NO_MEMORY);
    trial->stop = trial->is_sound ? fed : trial_offset(&own);
    trial->is_nested |= own.has_closed && !trial->is_sound &&
                        (code == XML_ERROR_TAG_MISMATCH || !reader->levels[0].is_record);
    /* The end of an <s> does not close a sequence of events whose tag has a prefix. */
    trial->is_nested |=
        code == XML_ERROR_TAG_MISMATCH && !own.depth && (trial->bytes[trial->stop] | 0x20) == 's';
    XML_ParserFree(own.parser);
}

static COLD void resume(struct xml_state *state)
{
    struct reader *reader = state->reader;
    if (!state->opening.size) {
        reader->levels[0].is_record = true;
        buffer_puts(&state->opening, "<trace>");
    }
    if (!reader->has_events)
        buffer_puts(&state->opening, "<s>");
    reader_needs(reader, !state->opening.failed && !state->encoding.failed);
    if (!resync(reader, current_offset(state), try_xml, state))
        return;
    state->step = STEP_OTHER;
    state->is_suspended = false;
    state->silent_bytes = state->skipped_depth = 0;
    state->leaf = 0;
    reader_needs(reader, start_parser(state));
}

static enum XML_Status feed(struct xml_state *state)
{
    struct reader *reader = state->reader;
    struct window *window = &reader->window;
    struct spur_error error;
    /* Expat scans an unfinished token again each time, so the pieces grow with it. */
    if (state->silent_bytes > LIMIT_EVENT_BYTES)
        reader_report(reader, FAULT_LIMIT, "markup is past the limit of %d MiB",
                      LIMIT_EVENT_BYTES >> 20);
    else if (window->at == window->bytes.size &&
             !window_advance(window, MAX(reader->batch->window_bytes, state->silent_bytes / 2),
                             &error))
        reader_report_error(reader, &error);
    if (reader->has_ended)
        return XML_STATUS_ERROR;
    window->is_utf8 = true; /* whatever Expat is given, that is what it gives */
    const char *piece = window->bytes.data + window->at;
    size_t size = MIN(window->bytes.size - window->at,
                      MAX(reader->batch->window_bytes, state->silent_bytes / 2));
    window->at += size;
    state->silent_bytes += size;
    state->has_all = window->is_last && window->at == window->bytes.size;
    return XML_Parse(state->parser, piece, (int)size, state->has_all);
}

static void report_parse_error(struct xml_state *state)
{
    enum XML_Error code = XML_GetErrorCode(state->parser);
    bool is_cut = code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN ||
                  code == XML_ERROR_PARTIAL_CHAR || code == XML_ERROR_UNCLOSED_CDATA_SECTION;
    if (state->reader->has_ended || !reader_needs(state->reader, code != XML_ERROR_NO_MEMORY))
        return;
    mark_place(state);
    bool is_of_encoding =
        code == XML_ERROR_UNKNOWN_ENCODING || code == XML_ERROR_INCORRECT_ENCODING;
    reader_report(state->reader,
                  is_of_encoding || state->has_declarations ? FAULT_ENDS : FAULT_DAMAGE, "%s: %s%s",
                  is_cut ? "the XML is cut short" : "the XML cannot be read", XML_ErrorString(code),
                  is_of_encoding ? "; save the file as UTF-8" : "");
}

static enum step step_xml(void *opaque)
{
    struct xml_state *state = opaque;
    struct reader *reader = state->reader;
    for (state->step = STEP_MORE; state->step == STEP_MORE && !reader->has_ended;) {
        enum XML_Status status =
            state->is_suspended ? XML_ResumeParser(state->parser) : feed(state);
        state->is_suspended = status == XML_STATUS_SUSPENDED;
        if (status == XML_STATUS_ERROR)
            report_parse_error(state);
        else if (status == XML_STATUS_OK && state->has_all)
            reader->has_ended = true;
    }
    if (UNLIKELY(reader->damage_topic))
        resume(state);
    return state->step;
}

static void close_xml(void *opaque)
{
    struct xml_state *state = opaque;
    XML_ParserFree(state->parser);
    table_free(&state->strange_names);
    buffer_free(&state->text);
    buffer_free(&state->opening);
    buffer_free(&state->encoding);
    free(state);
}

static void *open_xml(struct reader *reader)
{
    struct xml_state *state = calloc(1, sizeof *state);
    if (!state)
        return NULL;
    state->reader = reader;
    reader_keep_from(reader, 0, reader->here);
    if (!start_parser(state) || !buffer_reserve(&state->text, 1)) {
        close_xml(state);
        return NULL;
    }
    return state;
}

const struct decoder xml_decoder = {open_xml, step_xml, close_xml};
