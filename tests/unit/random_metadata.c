#include "random_metadata.h"

#include <stdarg.h>
#include <stdio.h>

#include "chance.h"
#include "formats/ctf/schema.h"

/* Each choice is a statement of its own, since C leaves the order of arguments open. */
#define PICK(...)        \
    ((const unsigned[]){ \
        __VA_ARGS__}[chance_below(sizeof(unsigned[]){__VA_ARGS__} / sizeof(unsigned))])

struct style {
    struct buffer *out;
    bool big_endian;
    bool mixes_orders;
    bool whole_bytes;         /* as most tracers write, which the fastest paths are for */
    unsigned steering_scopes; /* a bit for each scope that has the members n, t and b */
};

static struct style choose_style(struct buffer *out)
{
    struct style style = {.out = out, .big_endian = one_in(3)};
    style.mixes_orders = one_in(5);
    style.whole_bytes = one_in(2);
    return style;
}

/* Single quotes stand for double ones. */
static PRINTF_LIKE(2, 3) void say(const struct style *style, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    buffer_puts(style->out, text);
}

static unsigned any_width(const struct style *style)
{
    return style->whole_bytes || one_in(3) ? PICK(8, 16, 32, 64) : 1 + chance_below(64);
}

static unsigned any_alignment(const struct style *style)
{
    if (style->whole_bytes)
        return one_in(6) ? PICK(16, 32, 64) : 8;
    return one_in(3) ? 1u << chance_below(8) : 1;
}

static bool any_order_is_big(const struct style *style)
{
    return style->big_endian != (style->mixes_orders && one_in(8));
}

/* CTF 2 */

static void fixed(const struct style *style, const char *kind, unsigned size_bits, const char *more)
{
    say(style, "{'type':'fixed-length-%s','length':%u%s", kind, size_bits, more);
    say(style, ",'byte-order':'%s-endian'", any_order_is_big(style) ? "big" : "little");
    if (one_in(style->whole_bytes ? 30 : 4))
        say(style, ",'bit-order':'%s'", one_in(2) ? "first-to-last" : "last-to-first");
    say(style, ",'alignment':%u}", any_alignment(style));
}

static void integer(const struct style *style, const char *kind, const char *more)
{
    if (one_in(12))
        say(style, "{'type':'variable-length-%s'%s}", kind, more);
    else
        fixed(style, kind, any_width(style), more);
}

static void begin_member(const struct style *style, const char *name)
{
    bool is_first = style->out->data[style->out->size - 1] == '[';
    say(style, "%s{'name':'%s','field-class':", is_first ? "" : ",", name);
}

static void role(const struct style *style, const char *name, unsigned size_bits, const char *which)
{
    begin_member(style, name);
    say(style,
        "{'type':'fixed-length-unsigned-integer','length':%u,'byte-order':'%s-endian',"
        "'roles':['%s']}}",
        size_bits, style->big_endian ? "big" : "little", which);
}

static void location(const struct style *style, const char *key, const char *name, bool has_own)
{
    static const char *const origins[] = {"packet-header",
                                          "packet-context",
                                          "event-record-header",
                                          "event-record-common-context",
                                          "event-record-specific-context",
                                          "event-record-payload"};
    say(style, ",'%s-field-location':{'path':['%s']", key, name);
    if (!has_own || one_in(2)) {
        unsigned scope;
        do
            scope = chance_below(CTF_SCOPE_COUNT);
        while (!(style->steering_scopes >> scope & 1));
        say(style, ",'origin':'%s'", origins[scope]);
    }
    say(style, "}");
}

/* A length that only some options hold is what can be absent. */
static void steering_members(const struct style *style)
{
    begin_member(style, "b");
    fixed(style, "boolean", any_width(style), "");
    say(style, "}");
    begin_member(style, "t");
    integer(style, "signed-integer", "");
    say(style, "}");
    begin_member(style, "n");
    unsigned form = chance_below(20);
    if (form == 0)
        say(style, "{'type':'optional','selector-field-location':{'path':['b']},'field-class':");
    if (form == 1) {
        say(style, "{'type':'variant','selector-field-location':{'path':['t']},'options':[{"
                   "'selector-field-ranges':[[-99,0]],'field-class':");
        integer(style, "unsigned-integer", "");
        say(style, "},{'selector-field-ranges':[[1,99]],'field-class':");
    }
    integer(style, "unsigned-integer", "");
    say(style, "%s}", form == 0 ? "}" : form == 1 ? "}]}" : "");
}

static void begin_struct(const struct style *style)
{
    say(style, "{'type':'structure','minimum-alignment':%u,'member-classes':[",
        any_alignment(style));
}

static void field(const struct style *style, unsigned depth, bool has_own);

static void other_members(const struct style *style, unsigned depth, bool has_own)
{
    for (unsigned i = chance_below(5); i > 0; i--) {
        begin_member(style, (char[]){'f', (char)('0' + i), '\0'});
        field(style, depth, has_own);
        say(style, "}");
    }
}

static void begin_sized(const struct style *style, const char *kind, bool has_own)
{
    if (one_in(2)) {
        say(style, "{'type':'static-length-%s','length':%u", kind, PICK(0, 1, 2, 3, 4, 4, 8, 17));
    } else {
        say(style, "{'type':'dynamic-length-%s'", kind);
        location(style, "length", "n", has_own);
    }
}

static void end_string(const struct style *style)
{
    static const char *const wide[] = {"16le", "16be", "32le", "32be"};
    say(style, ",'encoding':'utf-%s'}", one_in(4) ? wide[chance_below(4)] : "8");
}

static void variant(const struct style *style, unsigned depth, bool has_own)
{
    bool is_signed = one_in(2);
    say(style, "{'type':'variant'");
    location(style, "selector", is_signed ? "t" : "n", has_own);
    const char *ranges[] = {is_signed ? "[-70,0]" : "[0,0],[200,255]", "[1,1],[3,90]", "[2,2]"};
    for (unsigned i = 0; i < COUNT_OF(ranges); i++) {
        say(style, "%s{'selector-field-ranges':[%s],'field-class':", i ? "}," : ",'options':[",
            ranges[i]);
        field(style, depth, has_own);
    }
    say(style, "}]}");
}

static void compound(const struct style *style, unsigned depth, bool has_own)
{
    bool coin = one_in(2);
    switch (chance_below(5)) {
    case 0:
        begin_struct(style);
        if (coin)
            steering_members(style);
        other_members(style, depth, coin);
        say(style, "]}");
        return;
    case 1:
        variant(style, depth, has_own);
        return;
    case 2:
        say(style, "{'type':'optional'%s", coin ? "" : ",'selector-field-ranges':[[-9,1]]");
        location(style, "selector", coin ? "b" : "t", has_own);
        say(style, ",'field-class':");
        break;
    default:
        begin_sized(style, "array", has_own);
        say(style, ",'minimum-alignment':%u,'element-field-class':", any_alignment(style));
    }
    field(style, depth, has_own);
    say(style, "}");
}

static void field(const struct style *style, unsigned depth, bool has_own)
{
    static const char *const kinds[] = {"unsigned-integer", "signed-integer", "boolean",
                                        "bit-array"};
    unsigned choice = chance_below(depth ? 18 : 12);
    const char *kind = kinds[chance_below(choice < 5 ? 2 : 4)];
    if (choice < 5) {
        integer(style, kind, "");
    } else if (choice < 7) {
        fixed(style, kind, one_in(3) ? 65 + chance_below(140) : any_width(style), "");
    } else if (choice < 9) {
        fixed(style, "floating-point-number", PICK(16, 32, 32, 64, 64, 128), "");
    } else if (choice == 9) {
        say(style, "{'type':'null-terminated-string'");
        end_string(style);
    } else if (choice == 10) {
        begin_sized(style, "string", has_own);
        end_string(style);
    } else if (choice == 11) {
        begin_sized(style, "blob", has_own);
        say(style, "}");
    } else {
        compound(style, depth - 1, has_own);
    }
}

static void end_scope(struct style *style, enum ctf_scope_id scope, bool steers, unsigned depth)
{
    if (steers)
        steering_members(style);
    style->steering_scopes |= (unsigned)steers << scope;
    other_members(style, depth, steers);
    say(style, "]}");
}

static void scope(struct style *style, const char *key, enum ctf_scope_id id)
{
    say(style, ",'%s-field-class':", key);
    begin_struct(style);
    end_scope(style, id, one_in(2), chance_below(4));
}

static void lttng_header(const struct style *style, bool is_compact)
{
    unsigned escape = is_compact ? 31 : 65535;
    role(style, "id", is_compact ? 5 : 16, "event-record-class-id");
    begin_member(style, "v");
    say(style,
        "{'type':'variant','selector-field-location':{'path':['id']},'options':[{"
        "'selector-field-ranges':[[0,%u]],'field-class':{'type':'structure','member-classes':[",
        escape - 1);
    role(style, "time", is_compact ? 27 : 32, "default-clock-timestamp");
    say(style,
        "]}},{'selector-field-ranges':[[%u,%u]],'field-class':{'type':'structure',"
        "'minimum-alignment':%u,'member-classes':[",
        escape, escape, PICK(8, 8, 64));
    role(style, "id", 32, "event-record-class-id");
    role(style, "time", 64, "default-clock-timestamp");
    say(style, "]}}]}}");
}

static void event_header(struct style *style, bool has_clock)
{
    say(style, ",'event-record-header-field-class':");
    begin_struct(style);
    if (has_clock && one_in(3)) {
        lttng_header(style, one_in(2));
    } else {
        bool id_is_first = one_in(2);
        if (id_is_first)
            role(style, "id", style->whole_bytes ? 16 : 3 + chance_below(14),
                 "event-record-class-id");
        if (has_clock) {
            begin_member(style, "time");
            integer(style, "unsigned-integer", ",'roles':['default-clock-timestamp']");
            say(style, "}");
        }
        if (!id_is_first)
            role(style, "id", PICK(8, 32, 64), "event-record-class-id");
    }
    if (one_in(6))
        end_scope(style, CTF_EVENT_HEADER, true, 1);
    else
        say(style, "]}");
}

void random_ctf2(struct buffer *out)
{
    struct style chosen = choose_style(out), *style = &chosen;
    bool has_clock = !one_in(8);
    say(style, "\x1E{'type':'preamble','version':2}\n"
               "\x1E{'type':'trace-class','packet-header-field-class':");
    begin_struct(style);
    role(style, "magic", 32, "packet-magic-number");
    end_scope(style, CTF_PACKET_HEADER, true, 0);
    say(style,
        "}\n\x1E{'type':'clock-class','id':'c','frequency':%u,"
        "'offset-from-origin':{'seconds':-5,'cycles':7}}\n",
        PICK(1000000000, 1000000000, 32768, 2600000001));
    say(style, "\x1E{'type':'data-stream-class'%s,'packet-context-field-class':",
        has_clock ? ",'default-clock-class-id':'c'" : "");
    begin_struct(style);
    role(style, "total", PICK(16, 32, 64), "packet-total-length");
    role(style, "content", PICK(16, 32, 64), "packet-content-length");
    if (has_clock && !one_in(4))
        role(style, "begin", 64, "default-clock-timestamp");
    end_scope(style, CTF_PACKET_CONTEXT, one_in(2), 1);
    event_header(style, has_clock);
    if (one_in(2))
        scope(style, "event-record-common-context", CTF_COMMON_CONTEXT);
    unsigned shared_scopes = style->steering_scopes;
    for (unsigned i = 1 + chance_below(4); i > 0; i--) {
        style->steering_scopes = shared_scopes;
        say(style, "}\n\x1E{'type':'event-record-class','id':%u", i == 4 ? PICK(40, 70000) : i);
        if (one_in(4))
            scope(style, "specific-context", CTF_SPECIFIC_CONTEXT);
        if (!one_in(8))
            scope(style, "payload", CTF_PAYLOAD);
    }
    say(style, "}\n");
}

/* TSDL */

static void tsdl_members(const struct style *style, unsigned depth)
{
    say(style, "{ u8 n; enum : u8 { a = 0, b = 1 ... 200 } t; ");
    for (unsigned i = chance_below(8); i > 0; i--) {
        unsigned unit = PICK(8, 16, 32, 64), choice = chance_below(depth ? 12 : 10);
        char sign = one_in(2) ? 'i' : 'u';
        if (choice < 4) {
            say(style, "%c%u f%u:%u; ", sign, unit, i, 1 + chance_below(unit));
        } else if (choice == 4) {
            say(style, "u%u :%u; ", unit, chance_below(unit));
        } else if (choice < 7) {
            say(style, "integer { size = %u; signed = %d; ", any_width(style), sign == 'i');
            say(style, "align = %u; ", any_alignment(style));
            say(style, "byte_order = %s; } f%u%s; ", any_order_is_big(style) ? "be" : "le", i,
                choice == 5 ? "" : "[n][2]");
        } else if (choice == 7) {
            say(style, "integer { size = 8; encoding = UTF8; } f%u[%s]; ", i,
                one_in(2) ? "n" : "5");
        } else if (choice == 8) {
            say(style, "string f%u; ", i);
        } else if (choice == 9) {
            say(style, "integer { size = %u; map = clock.c.value; } f%u; ", unit, i);
        } else {
            say(style, choice == 10 ? "struct " : "variant <t> { u16 a; struct ");
            tsdl_members(style, depth - 1);
            say(style, "%s f%u%s; ", choice == 10 ? "" : " b; }", i, one_in(2) ? "[n]" : "");
        }
    }
    say(style, "}");
}

void random_tsdl(struct buffer *out)
{
    struct style chosen = choose_style(out), *style = &chosen;
    say(style, "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = %s; };\n",
        style->big_endian ? "be" : "le");
    for (unsigned bits = 8; bits <= 64; bits *= 2)
        for (int is_signed = 0; is_signed < 2; is_signed++)
            say(style, "typealias integer { size = %u; align = %u; signed = %d; } := %c%u;\n", bits,
                one_in(2) ? bits : 8, is_signed, is_signed ? 'i' : 'u', bits);
    say(style,
        "clock { name = c; }; stream {\n"
        "packet.context := struct { u32 packet_size; u32 content_size; u64 timestamp_begin; };\n"
        "event.header := struct { u32 id:3; u32 timestamp:%u; }; };\n",
        1 + chance_below(32));
    for (unsigned id = 0; id < 3; id++) {
        say(style, "event { name = e%u; id = %u; fields := struct ", id, id);
        tsdl_members(style, 2);
        say(style, "; };\n");
    }
}

static void packed_run(const struct style *style, char prefix)
{
    for (unsigned i = chance_below(3); i > 0; i--)
        say(style, "u%u %c%u; ", PICK(8, 16, 32, 64), prefix, i);
    if (one_in(6))
        say(style, "u8 %c[%u]; ", prefix, one_in(8) ? 200 : chance_below(70));
}

void random_packed_tsdl(struct buffer *out)
{
    static const char *const tails[] = {"",
                                        "",
                                        "string s;",
                                        "string s;",
                                        "u16 q[n];",
                                        "u64 q[n];",
                                        "string s; u8 q[n];",
                                        "u8 q:3;",
                                        "integer { size = 16; align = 16; } q;",
                                        "integer { size = 12; align = 1; } q[n];"};
    static const char *const headers[] = {
        "u32 id:5; u32 timestamp:27;", "u16 id; u32 timestamp;",
        "u16 id:15; integer { size = 27; align = 1; } timestamp;",
        "enum : u8 { a = 0, b = 1 ... 9 } id; variant <id> { u16 a; struct { u16 c:10; } b; } v;"};
    static const char *const contexts[] = {
        "", "", "event.context := struct { integer { size = 22; align = 1; } t; };",
        "event.context := struct { integer { size = 2; align = 1; } t; u8 u; };",
        "event.context := struct { integer { size = 57; align = 1; } t; string u; };"};
    struct style chosen = choose_style(out), *style = &chosen;
    say(style, "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };\n");
    for (unsigned bits = 8; bits <= 64; bits *= 2)
        say(style, "typealias integer { size = %u; align = 8; } := u%u;\n", bits, bits);
    say(style,
        "clock { name = c; }; stream {\n"
        "packet.context := struct { u32 packet_size; u32 content_size; u64 timestamp_begin; };\n"
        "event.header := struct { %s }; %s };\n",
        headers[chance_below(COUNT_OF(headers))], contexts[chance_below(COUNT_OF(contexts))]);
    for (unsigned id = 0; id < 4; id++) {
        say(style, "event { name = e%u; id = %u; fields := struct { ", id, id + id / 3);
        packed_run(style, 'a');
        say(style, "integer { size = %u; align = 8; byte_order = %s; } n; ", PICK(8, 16, 32, 64),
            one_in(8) ? "be" : "le");
        say(style, "%s ", tails[chance_below(COUNT_OF(tails))]);
        packed_run(style, 'b');
        say(style, "}; };\n");
    }
}
