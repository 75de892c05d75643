/* The compiled decoder, as the reader drives it, against the plain one on random traces. */
#include "chance.h"
#include "decoder_comparison.h"
#include "metadata_checks.h"
#include "random_metadata.h"
#include "scratch.h"

static void compare_on_many(void (*make_metadata)(struct buffer *out), unsigned seeds)
{
    static struct sample sample;
    sample.events = sample.faults = laid_out_events = 0;
    seeds /= CHANCE_THINNING;
    for (unsigned seed = 0; seed < seeds; seed++) {
        chance_seed(seed);
        struct buffer metadata = {0};
        struct notices notices = {0};
        struct spur_error error;
        make_metadata(&metadata);
        scratch_write("metadata", metadata.data, metadata.size);
        struct ctf_schema *schema =
            ctf_metadata_parse("metadata", metadata.data, metadata.size, &notices, &error);
        if (!schema)
            fail_msg("seed %u: %s", seed, error.message);
        bool is_composed = sample_compose(&sample, schema);
        for (unsigned round = 0; round < 3 && is_composed; round++) {
            compare_decoders(&sample, seed);
            sample_damage_events(&sample);
        }
        ctf_schema_free(schema);
        notices_free(&notices);
        buffer_free(&metadata);
    }
    /* Agreement on next to nothing would prove nothing. */
    assert_true(sample.events > 100 * seeds);
    assert_true(sample.faults > seeds);
    assert_true(narrowed_events > 10 * seeds);
    assert_true(laid_out_events > 10 * seeds);
}

static void random_ctf2_traces_decode_alike(void **state)
{
    (void)state;
    compare_on_many(random_ctf2, 600);
}

static void random_tsdl_traces_decode_alike(void **state)
{
    (void)state;
    compare_on_many(random_tsdl, 200);
}

static void random_packed_traces_decode_alike(void **state)
{
    (void)state;
    compare_on_many(random_packed_tsdl, 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_scratch(random_ctf2_traces_decode_alike),
        test_in_scratch(random_tsdl_traces_decode_alike),
        test_in_scratch(random_packed_traces_decode_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
