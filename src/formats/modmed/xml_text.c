#include "formats/modmed/xml_text.h"

#include <math.h>

enum xml_type xml_type_named(const char *name)
{
    static const char *const lists[XML_UNKNOWN_TYPE] = {
        [XML_STRING] = " string normalizedString token language Name NCName NMTOKEN NMTOKENS ID "
                       "IDREF IDREFS ENTITY ENTITIES QName NOTATION anyURI date time duration "
                       "dayTimeDuration yearMonthDuration gYear gYearMonth gMonth gMonthDay gDay "
                       "dateTime anyType anySimpleType anyAtomicType ",
        [XML_BOOLEAN] = " boolean ",
        [XML_INTEGER] = " integer long int short byte unsignedLong unsignedInt unsignedShort "
                        "unsignedByte nonNegativeInteger positiveInteger nonPositiveInteger "
                        "negativeInteger ",
        [XML_DECIMAL] = " precisionDecimal decimal double float ",
        [XML_TIMESTAMP] = " dateTimeStamp ",
        [XML_HEX] = " hexBinary ",
        [XML_BASE64] = " base64Binary ",
    };
    size_t size = strlen(name);
    /* The first name of each list is the usual one, so those are tried first. */
    for (enum xml_type type = XML_STRING; type < XML_UNKNOWN_TYPE; type++)
        if (strncmp(lists[type] + 1, name, size) == 0 && lists[type][size + 1] == ' ')
            return type;
    for (enum xml_type type = XML_STRING; type < XML_UNKNOWN_TYPE; type++)
        for (const char *word = lists[type] + 1; *word; word += strcspn(word, " ") + 1)
            if (strcspn(word, " ") == size && same_but_for_case(word, name, size))
                return type;
    return XML_UNKNOWN_TYPE;
}

static enum xml_type type_spelt(const char *text, size_t size)
{
    uint8_t wide[WIDE_INTEGER_ROOM];
    struct spur_value value;
    int128_t time_ns;
    return spells_number(text, size, &value, wide)  ? XML_DECIMAL
           : spells_boolean(text, size, &value)     ? XML_BOOLEAN
           : size > 2 && spells_bytes(text, size)   ? XML_HEX
           : spells_timestamp(text, size, &time_ns) ? XML_TIMESTAMP
                                                    : XML_STRING;
}

bool xml_text_spells_value(const char *text, size_t size)
{
    return type_spelt(text, size) != XML_STRING;
}

size_t xml_text_unescape(char *text, size_t size)
{
    const size_t escape_bytes = sizeof "\\uXXXX" - 1;
    size_t kept = 0;
    for (size_t at = 0; at < size;) {
        uint32_t character = 0;
        bool is_escape = size - at >= escape_bytes && text[at] == '\\' && text[at + 1] == 'u';
        for (size_t i = 2; i < escape_bytes && is_escape; i++) {
            is_escape = digit_value(text[at + i]) < 16;
            character = character << 4 | digit_value(text[at + i]);
        }
        if (is_escape)
            kept += utf8_encode(text + kept, character);
        else
            text[kept++] = text[at];
        at += is_escape ? escape_bytes : 1;
    }
    return kept;
}

static unsigned base64_value(char c)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    return (unsigned)(strchrnul(alphabet, c) - alphabet);
}

/* Each digit gives 4 or 6 bits. Text that is not valid is left as it is. */
static bool read_binary(struct reader *reader, char *text, size_t size, unsigned digit_bits,
                        struct spur_value *value)
{
    unsigned (*value_of)(char) = digit_bits == 4 ? digit_value : base64_value;
    size_t digit_count = 0, kept = 0;
    while (digit_bits == 6 && size && (text[size - 1] == '=' || is_xml_space(text[size - 1])))
        size--;
    for (size_t i = 0; i < size; i++) {
        if (value_of(text[i]) >> digit_bits && !is_xml_space(text[i]))
            return false;
        digit_count += !is_xml_space(text[i]);
    }
    if (digit_count * digit_bits % 8 >= digit_bits)
        return false;
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < size; i++) {
        if (is_xml_space(text[i]))
            continue;
        bits = bits << digit_bits | value_of(text[i]);
        if ((bit_count += digit_bits) >= 8)
            text[kept++] = (char)(bits >> (bit_count -= 8));
    }
    *value = reader_keep(reader, SPUR_KIND_BLOB, text, kept);
    return true;
}

static bool read_decimal(struct reader *reader, const char *text, size_t size,
                         struct spur_value *value)
{
    size_t sign = size && (*text == '-' || *text == '+');
    if (!spells_word(text + sign, size - sign, "INF"))
        return reader_take_number(reader, text, size, value);
    *value = plain_value(SPUR_KIND_FLOAT);
    value->as.f64 = *text == '-' ? -INFINITY : INFINITY;
    return true;
}

static bool read_typed(struct reader *reader, char *text, size_t size, enum xml_type type,
                       struct spur_value *value)
{
    int128_t time_ns;
    switch (type) {
    case XML_BOOLEAN:
        *value = plain_value(SPUR_KIND_BOOL);
        value->as.u64 = size == 1 && *text == '1';
        return (size == 1 && digit_value(*text) < 2) || spells_boolean(text, size, value);
    case XML_INTEGER:
        return reader_take_number(reader, text, size, value) && value->kind != SPUR_KIND_FLOAT;
    case XML_DECIMAL:
        return read_decimal(reader, text, size, value);
    case XML_TIMESTAMP:
        *value = reader_keep(reader, SPUR_KIND_STRING, text, size);
        value->type = &timestamp_type;
        return spells_timestamp(text, size, &time_ns);
    default:
        return read_binary(reader, text, size, type == XML_HEX ? 4 : 6, value);
    }
}

struct spur_value xml_text_read(struct reader *reader, char *text, size_t size, enum xml_type type)
{
    size_t start = 0, end = size;
    while (start < end && is_xml_space(text[start]))
        start++;
    while (start < end && is_xml_space(text[end - 1]))
        end--;
    if (reader_expects(reader, ITEM_FORMAT) || reader_expects(reader, ITEM_MESSAGE))
        type = XML_STRING;
    if (type == XML_UNTYPED) {
        /* An editor may indent the items that cannot be plain text. */
        bool trims = reader->key.role <= ITEM_SEVERITY && reader_expects(reader, reader->key.role);
        type = trims ? type_spelt(text + start, end - start) : type_spelt(text, size);
        start += type == XML_HEX ? 2 : 0;
        if (type != XML_STRING)
            reader_report(reader, FAULT_HABIT, "a <t> that is not plain text should have a type");
    }
    if (reader_expects(reader, ITEM_ELAPSED))
        return reader_keep(reader, SPUR_KIND_STRING, text + start, end - start);
    struct spur_value value;
    if (type == XML_UNKNOWN_TYPE)
        reader_report(reader, FAULT_BREACH, "a type must be one of XSD's; the value stays text");
    else if (type != XML_STRING && read_typed(reader, text + start, end - start, type, &value))
        return value;
    else if (type != XML_STRING)
        reader_report(reader, FAULT_BREACH,
                      "a <t> does not hold what its type says; it stays text");
    return reader_keep(reader, SPUR_KIND_STRING, text, size);
}
