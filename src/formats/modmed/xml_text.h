/* What the text of an XML <t> stands for. */
#ifndef SPUR_FORMATS_MODMED_XML_TEXT_H
#define SPUR_FORMATS_MODMED_XML_TEXT_H

#include "formats/modmed/reader.h"

/* XML has no way to write most control characters. With this attribute, \uXXXX stands for one. */
#define XML_ESCAPES_ATTRIBUTE "escapes"
#define XML_ESCAPES_VALUE "unicode"

enum xml_type {
    XML_UNTYPED,
    XML_STRING,
    XML_BOOLEAN,
    XML_INTEGER,
    XML_DECIMAL,
    XML_TIMESTAMP,
    XML_HEX,
    XML_BASE64,
    XML_UNKNOWN_TYPE,
};

/* Of XSD's built-in types. */
enum xml_type xml_type_named(const char *name);

/* Whether text with no type is read as anything but a string. */
bool xml_text_spells_value(const char *text, size_t size);

/* These may overwrite the text. The first returns its new size. */
size_t xml_text_unescape(char *text, size_t size);
struct spur_value xml_text_read(struct reader *reader, char *text, size_t size, enum xml_type type);

static inline bool is_xml_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

#endif
