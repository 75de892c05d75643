#include <stdio.h>

#include "metadata_checks.h"
#include "model/limits.h"

#define TYPES                                                                          \
    "typealias integer { size = 8; } := u8; typealias integer { size = 32; } := u32; " \
    "typealias integer { size = 8; signed = true; } := s8; "
#define TRACE(body) "trace { major = 1; minor = 8; byte_order = le; " body "};"
/* One line, so that what follows it is on line 2. */
#define START "/* CTF 1.8 */ " TYPES TRACE("") "\n"
#define EVENT(fields) "event { name = e; fields := struct { " fields " }; };"
#define MAPPED(clock) "integer { size = 32; map = clock." clock ".value; }"

static const struct ctf_schema *load_event(const char *declarations, const char *fields,
                                           const char *warning)
{
    char text[1000];
    assert_true(snprintf(text, sizeof text, START "%s" EVENT("%s"), declarations, fields) <
                (int)sizeof text);
    return load_text(text, warning);
}

static void assert_payload(const char *declarations, const char *fields, const char *expected)
{
    assert_outline(first_payload(load_event(declarations, fields, NULL)), expected);
}

static void scalars_and_their_defaults(void **state)
{
    (void)state;
    const struct ctf_type *payload = first_payload(
        load_text("trace { major = 1; minor = 8; byte_order = be; }; event { fields := struct {"
                  "integer { size = 3; } a; integer { size = 0x10; byte_order = le; base = p; } b;"
                  "integer { size = 1024UL; signed = 1; align = (0100); base = 2; } c; string d;"
                  "floating_point { exp_dig = 5; mant_dig = 11; } e; }; };",
                  NULL));
    assert_aligned_outline(payload, "{a:u3be/1 b:u16/8 c:s1024be/64 d:text/8 e:f16be/8}/64");
    assert_int_equal(payload->members[0].type->shown.base, 10);
    assert_int_equal(payload->members[1].type->shown.base, 16);
    assert_int_equal(payload->members[2].type->shown.base, 2);
}

static void enumerations_count_on_and_gather_labels(void **state)
{
    (void)state;
    assert_payload("typealias s8 := int;",
                   "enum { a, \"b c\" = -3 ... -2, d, a = 'A', e = '\\x10', } x;"
                   "enum named : u32 { f = L'\\u20ac' } y; enum named z;",
                   "{x:s8(a=0,65 b c=-3--2 d=-1 e=16) y:u32(f=8364) z:u32(f=8364)}");
    assert_outline(first_payload(load_event("", "enum : u8 { a = -1, b } x;",
                                            "label 'a' has values that its integer cannot hold")),
                   "{x:u8(a= b=0)}");
}

static void declarators_and_aliases(void **state)
{
    (void)state;
    assert_payload("typedef u8 pair[2], (grid[3])[4]; u32 typedef word;"
                   "typealias u32 := void *, struct page *; typealias s8 := unsigned long;"
                   "typealias u8[5] := five;",
                   "pair a[7], b; grid c; const word d; void *e[2]; struct page *const f;"
                   "unsigned long g; five h;"
                   "struct { typealias s8 := u8; u8 inner; } i; u8 caf\\u00e9;",
                   "{a:[7][2]u8 b:[2]u8 c:[3][4]u8 d:u32 e:[2]u32 f:u32 g:s8 h:[5]u8 "
                   "i:{inner:s8} caf\xC3\xA9:u8}");
}

static void alignment_rises_through_all_but_variants(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_event(
        "struct s { u8 m; } align(32);",
        "enum : u8 { o } t; struct s a[0]; variant <t> { struct s align(64) o; } v;", NULL);
    assert_aligned_outline(first_payload(schema), "{t:u8(o=0)>0/8 a:[0]{m:u8/8}/32/32 "
                                                  "v:<$5.0|o(0):{m:u8/8}/64>/1}/32");
}

static void bitfields_keep_their_unit(void **state)
{
    (void)state;
    const struct ctf_schema *schema =
        load_event("typealias integer { size = 16; align = 16; signed = true; } := short;",
                   "short a:12, b:5; short :3; u8 :0; u8 c:1;", NULL);
    assert_aligned_outline(first_payload(schema),
                           "{a:s12%16/1 b:s5%16/1 ~:s3%16/1 ~:{}/8 c:u1%8/1}/16");
}

static void arrays_of_characters_are_text(void **state)
{
    (void)state;
    assert_payload("typealias integer { size = 8; encoding = UTF8; } := char;"
                   "env { width = 6; };",
                   "u8 n; char a[2][env.width]; char b[n]; char c;"
                   "integer { size = 8; align = 1; encoding = ASCII; } d[2];",
                   "{n:u8>0 a:[2]text[6] b:text[$5.0] c:u8 d:[2]u8}");
}

static void one_underscore_is_dropped(void **state)
{
    (void)state;
    assert_payload("",
                   "u8 __n; u8 _n[__n]; enum : u8 { _a, b } _t;"
                   "variant <_t> { u8 _a; s8 _b; } _event;",
                   "{_n:u8>0 n:[$5.0]u8 t:u8(_a=0 b=1)>1 event:<$5.1|a(0):u8 b(1):s8>}");
    assert_outline(
        first_payload(load_event("", "u8 __a; u8 _a; u8 a;", "'__a' keeps its underscore")),
        "{__a:u8 _a:u8 a:u8}");
}

static void relative_paths_search_outward(void **state)
{
    (void)state;
    assert_payload("", "u8 n; struct { u8 a[n]; u32 n; u8 b[n]; u8 c[s.n]; } s[2];",
                   "{n:u8>0 s:[2]{a:[$5.0]u8 n:u32>1 b:[$5.1]u8 c:[$5.1]u8}}");
    assert_payload("", "u8 n; typedef u8 bound[n]; struct { string n; bound a; } s;",
                   "{n:u8>0 s:{n:text a:[$5.0]u8}}");
    assert_payload("typedef u8 unbound[n]; variant v { u8 o; };",
                   "u8 n; unbound a; enum : u8 { o } t; variant v <t> b;",
                   "{n:u8>0 a:[$5.0]u8 t:u8(o=0)>1 b:<$5.1|o(0):u8>}");
}

static void fields_behind_one_path_share_a_slot(void **state)
{
    (void)state;
    assert_payload("",
                   "enum : u8 { x, y } t; variant <t> {"
                   "struct { u8 n; u8 a[event.fields.v.x.n]; } x;"
                   "struct { u32 n; u8 a[n]; } y; } v; u8 b[v->n];",
                   "{t:u8(x=0 y=1)>0 v:<$5.0|x(0):{n:u8>1 a:[$5.1]u8} y(1):{n:u32>1 a:[$5.1]u8}> "
                   "b:[$5.1]u8}");
}

static void paths_reach_earlier_scopes(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_event(
        "stream { event.context := struct { u8 m; u8 n; }; };",
        "u8 a[stream.event.context.n]; u8 b[m];", "'m' is taken from the common context");
    assert_outline(first_payload(schema), "{a:[$3.0]u8 b:[$3.1]u8}");
    assert_outline(schema->stream_classes[0].common_context.root, "{m:u8>1 n:u8>0}");
    assert_int_equal(schema->stream_classes[0].common_context.slot_count, 2);
}

static void special_names_become_roles(void **state)
{
    (void)state;
    const struct ctf_schema *schema =
        load_text(TYPES TRACE("uuid = \"00112233-4455-6677-8899-AABBCCDDEEFF\"; packet.header "
                              ":= struct {"
                              "u32 magic; u8 uuid[16]; u8 _stream_id; u8 stream_instance_id; "
                              "};") "stream { packet.context := struct { u32 packet_size; u32 "
                                    "content_size; u32 timestamp_end;"
                                    "u32 events_discarded; u32 packet_seq_num; u32 "
                                    "timestamp_begin; u8 cpu_id; };"
                                    "event.header := struct { enum : u8 { s, l } id;"
                                    "variant <id> { u8 s; struct { u32 id; u32 timestamp; } l; "
                                    "} v; }; };" EVENT("u8 id; u8 timestamp;"),
                  NULL);
    const struct ctf_stream_class *stream = &schema->stream_classes[0];
    assert_outline(schema->packet_header.root,
                   "{~magic:u32#0 ~uuid:blob[16]#1 ~stream_id:u8#2 ~stream_instance_id:u8#3}");
    assert_outline(stream->packet_context.root,
                   "{~packet_size:u32#4 ~content_size:u32#5 ~timestamp_end:u32#6 "
                   "~events_discarded:u32#7 ~packet_seq_num:u32#8 ~timestamp_begin:u32#10 "
                   "cpu_id:u8#17}");
    assert_outline(stream->event_header.root, "{~id:u8(s=0 l=1)>0#9 v:<$2.0|s(0):u8 "
                                              "l(1):{~id:u32#9 ~timestamp:u32#10}>}");
    assert_outline(first_payload(schema), "{id:u8 timestamp:u8}");
    assert_string_equal(schema->identity.uid, "00112233-4455-6677-8899-aabbccddeeff");
    assert_int_equal(schema->uuid[15], 0xFF);
    assert_int_equal(schema->clock_count, 1);
    assert_ptr_equal(stream->clock, schema->clocks[0]);
    assert_string_equal(stream->clock->identity.name, "default");
    assert_int_equal(stream->clock->frequency_hz, 1000000000);
}

static void mapped_fields_are_hidden(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_text(
        START "stream { packet.context := struct {" MAPPED("b") "t_begin, t_end; }; };" EVENT(
            "struct {" MAPPED(
                "b") "t[2]; } only; struct { } empty;") "clock { name = a; }; clock { name = b; };",
        NULL);
    assert_outline(schema->stream_classes[0].packet_context.root, "{~t_begin:u32#10 ~t_end:u32#6}");
    assert_outline(first_payload(schema), "{~only:{~t:[2]u32#10} empty:{}}");
    assert_ptr_equal(schema->stream_classes[0].clock, schema->clocks[1]);
}

static void clocks_and_the_environment(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_text(
        START "clock { name = monotonic; freq = 1000; offset_s = 10; offset = -2500; };"
              "clock { name = \"other\"; offset = 3000000001; precision = 4; };"
              "env { tracer_name = \"lttng-ust\"; low = -5; note = \"\\101\\x42\\t\\0cut\"; };"
              "callsite { name = \"e\"; line = 3; };",
        NULL);
    const struct clock *first = schema->clocks[0], *second = schema->clocks[1];
    assert_int_equal(first->offset_s, 7);
    assert_int_equal(first->offset_ticks, 500);
    assert_true(first->from_epoch);
    assert_int_equal(second->offset_s, 3);
    assert_int_equal(second->offset_ticks, 1);
    assert_int_equal(second->precision_ticks, 4);
    assert_false(second->from_epoch);
    assert_string_equal(schema->identity.name_space, "lttng.org,2009");
    assert_string_equal(environment_text(&schema->environment, "low", true), "-5");
    assert_string_equal(environment_text(&schema->environment, "note", false), "AB\t");
    assert_null(schema->stream_classes[0].clock);
}

static void classes_are_sorted_by_id(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_text(
        TYPES TRACE(
            "packet.header := struct { u8 stream_id; };") "event { name = b; id = 9; stream_id = "
                                                          "4; loglevel = 13; model.emf.uri = "
                                                          "\"u\"; };"
                                                          "stream { id = 4; event.header := struct "
                                                          "{ u8 id; }; }; stream { id = 2; };"
                                                          "event { name = a; id = 3; stream_id = "
                                                          "4; };",
        NULL);
    assert_string_equal(schema->format, "ctf1");
    assert_int_equal(schema->stream_class_count, 2);
    assert_int_equal(schema->stream_classes[0].event_class_count, 0);
    assert_int_equal(schema->stream_classes[1].event_class_count, 2);
    const struct ctf_event_class *events = schema->stream_classes[1].event_classes;
    assert_string_equal(events[0].identity.name, "a");
    assert_int_equal(events[0].log_level, CTF_NO_LOG_LEVEL);
    assert_null(events[0].payload.root);
    assert_int_equal(events[1].log_level, 13);
    assert_string_equal(events[1].emf_uri, "u");
}

static void oddities_draw_warnings(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {START "event { colour = a[1]; };", "m:2:9: ignoring the unknown attribute 'colour'"},
        {START "event { loglevel = 15; };", "ignoring a log level outside 0 to 14"},
        {START "struct s { }; struct s;", "ignoring a declaration that gives no name"},
        {START "env { a = 1; a = 2; };", "the environment has 'a' twice"},
        {START "env { a = \"\\q\"; };", "unknown escape sequence"},
        {START "stream { event.header := struct { s8 id; }; };", "'id' is signed"},
        {START "stream { event.header := struct { string id; }; };", "an ordinary field"},
        {START EVENT("enum : u8 { a } t; variant <t> { u8 b; } v;"), "selects option 'b'"},
        {START EVENT("u8 int;"), "the field 'int' is named with a keyword"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        load_text(cases[i][0], cases[i][1]);
}

static void invalid_text_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" \n", "m:1:1: the metadata is empty"},
        {TYPES, "the metadata has no trace block"},
        {START "event { id = 1 }", "m:2:16: expected ';', not '}'"},
        {START "\r\r\n/* \xC3\xA9 */ @", "m:4:9: unexpected character '@'"},
        {START "/* open", "m:2:1: the comment has no end"},
        {START "env { a = \"open\n\"; };", "m:2:11: the closing \" is missing"},
        {START "env { a = 08; };", "'08' is not an integer"},
        {START "env { a = 18446744073709551616; };", "does not fit 64 bits"},
        {START "event { id = 1; id = 2; };", "m:2:17: 'id' is given twice"},
        {START "event { fields := u8; };", "'fields' must be a structure"},
        {START "event { }; event { id = 1; };", "its event header needs an 'id'"},
        {START "stream { }; stream { id = 1; };", "the packet header needs a 'stream_id'"},
        {START "clock { name = c; freq = 0; };", "'freq' must be above 0"},
        {START "clock { name = c; uuid = \"12\"; };", "8-4-4-4-12"},
        {START "clock { name = a; }; clock { name = b; };"
               "stream { event.header := struct { u8 timestamp; }; };",
         "there are several clocks"},
        {START "typedef u32 u8;", "the type 'u8' is already declared"},
        {START "struct s { struct s inner; };", "the type 'struct s' is not known"},
        {TYPES TRACE("packet.header := struct { u8 a; u32 magic; };"), "the first member"},
        {START EVENT("u8 a; u8 a;"), "there is already a member named 'a'"},
        {START EVENT("u8 stream;"), "expected a name, not the keyword 'stream'"},
        {START EVENT("u8 a:9;"), "wider than the 8 bits"},
        {START EVENT("integer { size = 8; align = 3; } a;"), "not a power of two"},
        {START EVENT("enum : u8 { a = 2 ... 1 } e;"), "ends before it starts"},
        {START EVENT("enum { a } e;"), "has no container"},
        {START EVENT("u8 a[n]; u8 n;"), "the length 'n' names no earlier field"},
        {START EVENT("s8 n; u8 a[n];"), "the length 'n' is not an unsigned integer"},
        {START EVENT("struct { u8 n; } s[1]; u8 a[s.n];"), "not a structure"},
        {START EVENT("u8 a[event.context.n];"), "but there is none"},
        {START EVENT("u8 a[env.n];"), "the environment has no entry 'n'"},
        {START EVENT("u8 t; variant <t> { u8 a; } v;"), "'t' is not an enumeration"},
        {START EVENT("variant { u8 a; } v;"), "the variant has no tag"},
        {START EVENT(MAPPED("c") "t;"), "there is no clock named 'c'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], SPUR_EINVALID, cases[i][1]);
    assert_bytes_refused("/* \0 */", 7, SPUR_EINVALID, "m:1:4: the text has a zero byte");
}

static void unsupported_features_are_named(void **state)
{
    (void)state;
#define ODD_FLOAT "typealias floating_point { exp_dig = 22; mant_dig = 106; } := long double;"
    load_text(START ODD_FLOAT, NULL);
    assert_refused(START ODD_FLOAT EVENT("long double x;"), SPUR_EUNSUPPORTED, "IEEE 754");
    assert_refused("/* CTF 10.8 */", SPUR_EUNSUPPORTED, "m:1:8: the signature has version 10.8");
    assert_refused(
        START "clock { name = a; }; clock { name = b; };" EVENT(MAPPED("a") "x;" MAPPED("b") "y;"),
        SPUR_EUNSUPPORTED, "two clocks, 'a' and 'b'");
}

static void assert_repetition_refused(const char *start, const char *repeated, const char *message)
{
    struct buffer text = {0};
    buffer_puts(&text, start);
    for (int i = 0; i < 10000; i++)
        buffer_puts(&text, repeated);
    assert_bytes_refused(text.data, text.size, SPUR_ELIMIT, message);
    buffer_free(&text);
}

static void limits_are_enforced(void **state)
{
    (void)state;
    assert_repetition_refused(START, "struct { ", "the nesting is deeper");
    assert_repetition_refused(START, "enum : ", "the nesting is deeper");
    assert_repetition_refused(START "env { a = ", "(", "the nesting is deeper");
    assert_repetition_refused(START "typedef u8 ", "(", "the nesting is deeper");
    assert_repetition_refused(START "typedef u8 a", "[1]", "the nesting is deeper");
    assert_repetition_refused(START "typedef u8 ", "*", "the name of a type goes on");
    assert_refused(START EVENT("integer { size = 1025; } a;"), SPUR_ELIMIT, "limit of 1024 bits");
    assert_refused(START "struct s { } align(0x80000000);", SPUR_ELIMIT, "the alignment");

    struct buffer text = {0};
    buffer_puts(&text, START "typedef u8 t0;");
    for (int i = 0; i < 100; i++)
        buffer_printf(&text, "typedef struct { t%d a, b; } t%d;", i, i + 1);
    buffer_puts(&text, EVENT("t100 bomb;"));
    assert_bytes_refused(text.data, text.size, SPUR_ELIMIT, "with aliases expanded");
    text.size = 0;
    buffer_puts(&text, START "typedef u8 t0;");
    for (int i = 0; i < LIMIT_NESTING_DEPTH; i++)
        buffer_printf(&text, "typedef t%d t%d[1];", i, i + 1);
    assert_bytes_refused(text.data, text.size, SPUR_ELIMIT, "the nesting is deeper");
    buffer_free(&text);
}

static void a_wide_variant_finds_each_label(void **state)
{
    (void)state;
    const uint32_t count = 100000;
    struct buffer text = {0};
    buffer_puts(&text, START "event { fields := struct { enum : u32 {");
    for (uint32_t i = 0; i < count; i++)
        buffer_printf(&text, "o%u,", i);
    buffer_puts(&text, "} t; variant <t> {");
    for (uint32_t i = count; i-- > 0;)
        buffer_printf(&text, "u8 o%u;", i);
    buffer_puts(&text, "} v; }; };");
    const struct ctf_type *variant =
        first_payload(load_bytes(text.data, text.size, NULL))->members[1].type;
    assert_int_equal(variant->member_count, count);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(variant->members[i].ranges[0].low, count - 1 - i);
    buffer_free(&text);
}

static const char sample[] = START "// remark\r" EVENT("u8 a;");

static void assert_is_sample(const struct buffer *file, const char *warning)
{
    const struct ctf_schema *schema = load_bytes(file->data, file->size, warning);
    assert_string_equal(schema->text, sample);
    assert_outline(first_payload(schema), "{a:u8}");
}

static void encodings_are_recognised(void **state)
{
    (void)state;
    static const struct {
        const char *mark;
        size_t mark_bytes, unit_bytes, ascii_at;
    } forms[] = {
        {"\xEF\xBB\xBF", 3, 1, 0}, {"\xFF\xFE", 2, 2, 0},     {"\xFE\xFF", 2, 2, 1},
        {"\xFF\xFE\0\0", 4, 4, 0}, {"\0\0\xFE\xFF", 4, 4, 3},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct buffer file = {0};
        buffer_append(&file, forms[i].mark, forms[i].mark_bytes);
        /* With the final NUL, as a dump of a C string has it. */
        for (size_t j = 0; j < sizeof sample; j++) {
            char unit[4] = {0};
            unit[forms[i].ascii_at] = sample[j];
            buffer_append(&file, unit, forms[i].unit_bytes);
        }
        assert_is_sample(&file, NULL);
        buffer_free(&file);
    }
}

/* The second packet starts at byte 100. */
static struct buffer packetize_sample(bool big_endian)
{
    struct packet_form form = {big_endian, 1, 8, 37, 13};
    struct buffer file = {0};
    append_metadata_packet(&file, form, sample, 50);
    append_metadata_packet(&file, form, sample + 50, strlen(sample + 50));
    return file;
}

static void packets_are_joined(void **state)
{
    (void)state;
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        struct buffer file = packetize_sample(big_endian);
        assert_is_sample(&file, NULL);
        buffer_puts(&file, "\n");
        assert_is_sample(&file, "ignoring what follows the last metadata packet");
        file.size -= 2;
        assert_is_sample(&file, "m: byte 100: the last metadata packet lacks its padding");
        buffer_free(&file);
    }
}

static void damaged_packets_are_refused(void **state)
{
    (void)state;
    static const struct {
        size_t at;
        int code;
        const char *message;
    } flips[] = {
        {100, SPUR_EINVALID, "m: byte 100: the metadata packet has the magic number 0x75D11D56"},
        {104, SPUR_EINVALID, "another UUID"},
        {124, SPUR_EINVALID, "is not whole bytes"},
        {127, SPUR_EINVALID, "is more than it can hold"},
        {133, SPUR_EUNSUPPORTED, "encryption scheme 1"},
        {135, SPUR_EUNSUPPORTED, "version 0.8"},
    };
    struct buffer file = packetize_sample(false), text = {0};
    for (size_t i = 0; i < COUNT_OF(flips); i++) {
        file.data[flips[i].at] ^= 1;
        assert_bytes_refused(file.data, file.size, flips[i].code, flips[i].message);
        file.data[flips[i].at] ^= 1;
    }
    file.data[136] ^= 1;
    load_bytes(file.data, file.size, "version 1.9");
    file.data[136] ^= 1;
    assert_bytes_refused(file.data, 102, SPUR_EINVALID,
                         "byte 100: the file ends inside the header");
    assert_bytes_refused(file.data, 140, SPUR_EINVALID, "byte 100: the file ends after 40");

    struct notices warnings = {0};
    assert_false(ctf_metadata_unwrap("m", file.data, 140, &text, &warnings, NULL));
    assert_int_equal(text.size, 53);
    assert_memory_equal(text.data, sample, 53);
    buffer_free(&text);
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_and_their_defaults),
        cmocka_unit_test(enumerations_count_on_and_gather_labels),
        cmocka_unit_test(declarators_and_aliases),
        cmocka_unit_test(alignment_rises_through_all_but_variants),
        cmocka_unit_test(bitfields_keep_their_unit),
        cmocka_unit_test(arrays_of_characters_are_text),
        cmocka_unit_test(one_underscore_is_dropped),
        cmocka_unit_test(relative_paths_search_outward),
        cmocka_unit_test(fields_behind_one_path_share_a_slot),
        cmocka_unit_test(paths_reach_earlier_scopes),
        cmocka_unit_test(special_names_become_roles),
        cmocka_unit_test(mapped_fields_are_hidden),
        cmocka_unit_test(clocks_and_the_environment),
        cmocka_unit_test(classes_are_sorted_by_id),
        cmocka_unit_test(oddities_draw_warnings),
        cmocka_unit_test(invalid_text_is_refused),
        cmocka_unit_test(unsupported_features_are_named),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(a_wide_variant_finds_each_label),
        cmocka_unit_test(encodings_are_recognised),
        cmocka_unit_test(packets_are_joined),
        cmocka_unit_test(damaged_packets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}
