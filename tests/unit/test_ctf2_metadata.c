/* The JSON here has single quotes, which json() makes double. */
#include "metadata_checks.h"

#define RS "\x1e"
#define PREAMBLE RS "{'type':'preamble','version':2}\n"
#define ALIAS(name, class) \
    RS "{'type':'field-class-alias','name':'" name "','field-class':" class "}"
#define FIXED(type, more) "{'type':'fixed-length-" type "','byte-order':'little-endian'," more "}"
#define ROLE(name) FIXED("unsigned-integer", "'length':32,'roles':['" name "']")
#define MEMBER(name, class) "{'name':'" name "','field-class':" class "}"
#define STRUCT(members) "{'type':'structure','member-classes':[" members "]}"
#define BLOB(location) "{'type':'dynamic-length-blob','length-field-location':" location "}"
#define OPTION(ranges, class) "{'selector-field-ranges':" ranges ",'field-class':" class "}"
#define VARIANT(selector, options) \
    "{'type':'variant','selector-field-location':{'path':['" selector "']},'options':[" options "]}"
#define OPTIONAL(selector, more)                                                          \
    "{'type':'optional','field-class':'u8','selector-field-location':{'path':['" selector \
    "']}" more "}"
#define FRAGMENT(type, more) RS "{'type':'" type "'" more "}"
#define STREAM(more) FRAGMENT("data-stream-class", more)
#define CLOCK(more) FRAGMENT("clock-class", ",'frequency':1000" more)
#define START                                                     \
    PREAMBLE ALIAS("u8", FIXED("unsigned-integer", "'length':8")) \
        ALIAS("s8", FIXED("signed-integer", "'length':8"))
#define EVENT(members) \
    START STREAM("") FRAGMENT("event-record-class", ",'payload-field-class':" STRUCT(members))
#define LEB128 "{'type':'variable-length-unsigned-integer'}"
#define UUID "[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,255]"

/* The result lasts until the next call. */
static const char *json(const char *text)
{
    static char result[4096];
    assert_true(strlen(text) < sizeof result);
    for (size_t i = 0; i == 0 || text[i - 1]; i++)
        result[i] = text[i] == '\'' ? '"' : text[i];
    return result;
}

static const struct ctf_type *payload_of(const char *text)
{
    return first_payload(load_text(json(text), NULL));
}

/* clang-format off */
static void fixed_length_classes(void **state)
{
    (void)state;
    const struct ctf_type *payload = payload_of(EVENT(
        MEMBER("_a", FIXED("bit-array", "'length':1024,'alignment':16")) ","
        MEMBER("b", FIXED("bit-map", "'length':4,'flags':{'f':[[0,0],[2,3]]}")) ","
        MEMBER("c", FIXED("boolean", "'length':1,'bit-order':'last-to-first'")) ","
        MEMBER("d", FIXED("floating-point-number", "'length':128")) ","
        MEMBER("e", "{'type':'fixed-length-signed-integer','byte-order':'big-endian','length':9,"
                    "'preferred-display-base':8,'mappings':{'low':[[-9,-1]],'one':[[1,1]]}}") ","
        MEMBER("f", FIXED("unsigned-integer", "'length':8,'mappings':{}"))));
    assert_aligned_outline(payload, "{_a:bits1024/16 b:map4(f=0,2-3)/1 c:bool1rev/1 d:f128/1 "
                                    "e:s9be(low=-9--1 one=1)/1 f:u8/1}/16");
    assert_int_equal(payload->members[0].type->shown.base, 16);
    assert_int_equal(payload->members[1].type->shown.base, 16);
    assert_int_equal(payload->members[4].type->shown.base, 8);
    assert_int_equal(payload->members[5].type->shown.base, 10);
}

static void classes_with_lengths(void **state)
{
    (void)state;
    const struct ctf_type *payload = payload_of(EVENT(
        MEMBER("n", LEB128) ","
        MEMBER("a", "{'type':'null-terminated-string','encoding':'utf-32be'}") ","
        MEMBER("b", "{'type':'static-length-string','length':0}") ","
        MEMBER("c", BLOB("{'path':['n']}")) ","
        MEMBER("d", "{'type':'static-length-array','length':18446744073709551615,"
                    "'minimum-alignment':32,'element-field-class':'u8'}")));
    assert_aligned_outline(payload, "{n:vu>0/8 a:text/8 b:text[0]/8 c:blob[$5.0]/8 "
                                    "d:[18446744073709551615]u8/1/32}/32");
    assert_int_equal(payload->members[0].type->shown.size_bits, 64);
    assert_int_equal(payload->members[1].type->encoding, ENCODING_UTF32BE);
}

static void variants_and_optionals(void **state)
{
    (void)state;
    const struct ctf_type *payload = payload_of(EVENT(
        MEMBER("t", "'s8'") ","
        MEMBER("on", FIXED("boolean", "'length':8")) ","
        MEMBER("v", VARIANT("t", OPTION("[[-2,0],[0,1]]", "'u8'") ","
                                 OPTION("[[2,2]]", LEB128))) ","
        MEMBER("a", OPTIONAL("on", "")) ","
        MEMBER("b", OPTIONAL("v", ",'selector-field-ranges':[[3,4]]"))));
    assert_outline(payload, "{t:s8>0 on:bool8>1 v:<$5.0|(-2-0,0-1):u8>2 (2):vu>2> "
                            "a:?<$5.1|(1):u8> b:?<$5.2|(3-4):u8>}");
    assert_true(payload->members[2].type->source_signed);
    assert_false(payload->members[4].type->source_signed);
    assert_int_equal(payload->members[3].type->shown.flavor, FLAVOR_OPTIONAL);
}

static void locations_go_up_and_through_open_arrays(void **state)
{
    (void)state;
    assert_outline(payload_of(EVENT(
        MEMBER("n", "'u8'") ","
        MEMBER("s", "{'type':'static-length-array','length':2,'element-field-class':" STRUCT(
            MEMBER("n", "'u8'") ","
            MEMBER("a", BLOB("{'path':[null,'n']}")) ","
            MEMBER("b", BLOB("{'origin':'event-record-payload','path':['s','n']}")) ","
            MEMBER("c", BLOB("{'path':[null,'s',null,'n']}"))) "}"))),
        "{n:u8>0 s:[2]{n:u8>1 a:blob[$5.0] b:blob[$5.1] c:blob[$5.0]}}");
}

static void an_alias_is_resolved_at_each_use(void **state)
{
    (void)state;
    assert_outline(payload_of(
        START ALIAS("data", BLOB("{'path':['n']}"))
        ALIAS("pair", STRUCT(MEMBER("n", "'u8'") "," MEMBER("d", "'data'"))) STREAM("")
        FRAGMENT("event-record-class", ",'payload-field-class':"
                 STRUCT(MEMBER("a", "'pair'") "," MEMBER("b", "'pair'")))),
        "{a:{n:u8>0 d:blob[$5.0]} b:{n:u8>1 d:blob[$5.1]}}");
}

static void fragments_fill_the_schema(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_text(json(
        FRAGMENT("preamble", ",'version':2,'uuid':" UUID)
        CLOCK(",'id':'c','name':'n','uid':'u','origin':{'name':'boot','uid':'7'},'accuracy':3,"
              "'offset-from-origin':{'seconds':-4,'cycles':999}")
        FRAGMENT("trace-class", ",'name':'t','environment':{'host':'h','pid':-1},"
                 "'packet-header-field-class':" STRUCT(
                     MEMBER("m", ROLE("packet-magic-number")) ","
                     MEMBER("u", "{'type':'static-length-blob','length':16,"
                                 "'roles':['metadata-stream-uuid']}")))
        STREAM(",'id':6,'default-clock-class-id':'c','packet-context-field-class':" STRUCT(
            MEMBER("s", STRUCT(MEMBER("t", ROLE("default-clock-timestamp"))))))
        FRAGMENT("event-record-class", ",'id':2,'data-stream-class-id':6,'attributes':{"
                 "'lttng.org,2009':{'log-level':'debug','emf-uri':'e'},"
                 "'babeltrace.org,2020':{'log-level':'warning'}}")), NULL);
    assert_string_equal(schema->format, "ctf2");
    assert_string_equal(schema->identity.name, "t");
    assert_true(schema->has_uuid);
    assert_int_equal(schema->uuid[15], 255);
    assert_string_equal(environment_text(&schema->environment, "pid", true), "-1");
    assert_outline(schema->packet_header.root, "{~m:u32#0 ~u:blob[16]#1}");

    const struct ctf_stream_class *stream = &schema->stream_classes[0];
    assert_int_equal(stream->id, 6);
    assert_outline(stream->packet_context.root, "{~s:{~t:u32#10}}");
    assert_false(stream->clock->from_epoch);
    assert_string_equal(stream->clock->origin.name, "boot");
    assert_int_equal(stream->clock->offset_s, -4);
    assert_int_equal(stream->clock->offset_ticks, 999);
    assert_int_equal(stream->clock->accuracy_ticks, 3);
    assert_null(stream->event_classes[0].identity.name);
    assert_int_equal(stream->event_classes[0].log_level, 4);
    assert_string_equal(stream->event_classes[0].emf_uri, "e");
}

static void release_candidate_spellings(void **state)
{
    (void)state;
    const struct ctf_schema *schema = load_text(json(
        PREAMBLE FRAGMENT("trace-class", ",'uuid':" UUID)
        CLOCK(",'name':'c','uuid':" UUID ",'offset':{'seconds':5}")
        STREAM(",'default-clock-class-name':'c','user-attributes':{}")
        FRAGMENT("event-record-class", ",'payload-field-class':" STRUCT(
            MEMBER("n", FIXED("unsigned-enumeration", "'length':8,'mappings':{'a':[[1,1]]}")) ","
            MEMBER("b", BLOB("['event-record-payload','n']"))))), NULL);
    const struct clock *clock = schema->stream_classes[0].clock;
    assert_string_equal(schema->identity.uid, "00010203-0405-0607-0809-0a0b0c0d0eff");
    assert_string_equal(clock->identity.uid, schema->identity.uid);
    assert_true(clock->from_epoch);
    assert_int_equal(clock->offset_s, 5);
    assert_outline(first_payload(schema), "{n:u8(a=1)>0 b:blob[$5.0]}");
}

static void invalid_metadata_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'type':'preamble','version':2}", "m:1:1: the JSON lacks its record separator"},
        {PREAMBLE RS "{'type' 1}", "m:2:10: expected ':' after the key"},
        {PREAMBLE RS "[]", "expected an object"},
        {PREAMBLE, "no trace class and no stream class"},
        {PREAMBLE PREAMBLE, "there is already a preamble"},
        {STREAM(""), "the first fragment must be the preamble"},
        {PREAMBLE STREAM(",'colour':1"), "m:2:30: the property 'colour' is not known"},
        {PREAMBLE STREAM(",'id':1,'id':1"), "'id' is given twice"},
        {PREAMBLE STREAM(",'id':1.0"), "'id' must be an integer"},
        {PREAMBLE STREAM("") FRAGMENT("trace-class", ""), "must come before the stream classes"},
        {PREAMBLE FRAGMENT("event-record-class", "") STREAM(""), "stream class 0 is not known"},
        {PREAMBLE STREAM(",'default-clock-class-id':'c'"), "the clock class \"c\" is not known"},
        {PREAMBLE CLOCK(",'id':'c','offset-from-origin':{'cycles':1000}"),
         "less than the frequency"},
        {START STREAM(",'packet-context-field-class':'u8'"), "must be a structure"},
        {START STREAM(",'packet-context-field-class':"
                      STRUCT(MEMBER("t", ROLE("default-clock-timestamp")))),
         "needs a 'default-clock-class-id'"},
        {START ALIAS("u8", "'s8'"), "there is already an alias named \"u8\""},
        {START ALIAS("loop", "'loop'"), "the alias \"loop\" is not known"},
        {EVENT(MEMBER("a", ROLE("data-stream-id"))), "is not allowed in the payload"},
        {EVENT(MEMBER("a", ROLE("metadata-stream-uuid"))), "needs a blob of 16 bytes"},
        {EVENT(MEMBER("a", "{'type':'fixed-length-boolean','length':1}")), "'byte-order'"},
        {EVENT(MEMBER("a", FIXED("floating-point-number", "'length':24"))), "16, 32, 64 or 128"},
        {EVENT(MEMBER("a", FIXED("unsigned-integer", "'length':8,'mappings':{'m':[[-1,0]]}"))),
         "do not fit an unsigned integer"},
        {EVENT(MEMBER("a", BLOB("{'path':['a']}"))), "does not come before"},
        {EVENT(MEMBER("a", BLOB("{'path':[null,'n']}"))), "above the root of the payload"},
        {EVENT(MEMBER("a", BLOB("{'path':['n',null]}"))), "must end with a member's name"},
        {EVENT(MEMBER("n", "'u8'") "," MEMBER("s", STRUCT(MEMBER("a", BLOB("{'path':['n']}"))))),
         "the structure has no member 'n'"},
        {EVENT(MEMBER("n", FIXED("bit-array", "'length':8")) ","
               MEMBER("a", BLOB("{'path':['n']}"))),
         "the length 'n' is not an integer"},
        {EVENT(MEMBER("t", "'u8'") "," MEMBER("a", OPTIONAL("t", ""))), "needs ranges"},
        {EVENT(MEMBER("t", "'u8'") "," MEMBER("v", VARIANT("t", OPTION("[[-1,1]]", "'u8'")))),
         "is unsigned, and cannot reach all the ranges"},
        {EVENT(MEMBER("t", "'s8'") ","
               MEMBER("v", VARIANT("t", OPTION("[[-9,9],[0,0]]", "'u8'") ","
                                        OPTION("[[5,5]]", "'u8'")))),
         "overlap those of an earlier one"},
        {EVENT(MEMBER("t", "'u8'") ","
               MEMBER("v", VARIANT("t", OPTION("[[0,0]]", "'u8'") ","
                                        OPTION("[[1,1]]", "'s8'"))) ","
               MEMBER("a", BLOB("{'path':['v']}"))),
         "not all unsigned, signed or boolean"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(json(cases[i][0]), SPUR_EINVALID, cases[i][1]);
}
/* clang-format on */

static void unsupported_features_are_named(void **state)
{
    (void)state;
    assert_refused(json(FRAGMENT("preamble", ",'version':2,'extensions':{'acme':{'zip':null}}")),
                   SPUR_EUNSUPPORTED, "the extension 'zip' of 'acme'");
    assert_refused(json(FRAGMENT("preamble", ",'version':3")), SPUR_EUNSUPPORTED, "version 3");
    assert_refused(json(EVENT(MEMBER("a", FIXED("floating-point-number", "'length':256")))),
                   SPUR_EUNSUPPORTED, "more than 128 bits");
    assert_refused(json(EVENT(MEMBER("a", FIXED("boolean", "'length':1025")))), SPUR_ELIMIT,
                   "limit of 1024 bits");
}

static void loose_framing_is_accepted(void **state)
{
    (void)state;
    assert_outline(payload_of("\xEF\xBB\xBF\r\n" RS EVENT(MEMBER("a", "'u8'")) RS " \n" RS),
                   "{a:u8}");
    const struct ctf_schema *schema =
        load_text(json(PREAMBLE FRAGMENT("trace-class", "")), "the metadata has no stream class");
    assert_int_equal(schema->stream_class_count, 0);
}

static void all_three_packet_forms_are_read(void **state)
{
    (void)state;
    static const struct packet_form forms[] = {
        {false, 1, 8, 37, 0}, {false, 2, 0, 37, 5}, {false, 2, 0, 44, 5}, {true, 2, 0, 44, 0}};
    const char *text = json(EVENT(MEMBER("a", "'u8'")));
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct buffer file = {0};
        append_metadata_packet(&file, forms[i], text, 20);
        append_metadata_packet(&file, forms[i], text + 20, strlen(text + 20));
        const struct ctf_schema *schema = load_bytes(file.data, file.size, NULL);
        assert_string_equal(schema->text, text);
        assert_outline(first_payload(schema), "{a:u8}");
        buffer_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_length_classes),
        cmocka_unit_test(classes_with_lengths),
        cmocka_unit_test(variants_and_optionals),
        cmocka_unit_test(locations_go_up_and_through_open_arrays),
        cmocka_unit_test(an_alias_is_resolved_at_each_use),
        cmocka_unit_test(fragments_fill_the_schema),
        cmocka_unit_test(release_candidate_spellings),
        cmocka_unit_test(invalid_metadata_is_refused),
        cmocka_unit_test(unsupported_features_are_named),
        cmocka_unit_test(loose_framing_is_accepted),
        cmocka_unit_test(all_three_packet_forms_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}
