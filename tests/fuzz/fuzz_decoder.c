/*
 * The compiled decoder against the plain one. The first bytes seed a random schema and its sound
 * packets, and each three after them change one byte of the events.
 */
#include "../unit/chance.h"
#include "../unit/decoder_comparison.h"
#include "../unit/random_metadata.h"
#include "base/bits.h"
#include "formats/ctf/metadata/metadata.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sample sample;
    if (size < 4)
        return 0;
    unsigned seed = load_be32(data);
    struct buffer metadata = {0};
    struct notices notices = {0};
    chance_seed(seed);
    (seed % 2 ? random_ctf2 : seed % 4 ? random_tsdl : random_packed_tsdl)(&metadata);
    harness_write("metadata", metadata.data, metadata.size);
    struct ctf_schema *schema =
        ctf_metadata_parse("metadata", metadata.data, metadata.size, &notices, NULL);
    require(schema);
    if (sample_compose(&sample, schema)) {
        for (size_t at = 4; at + 3 <= size; at += 3) {
            unsigned place = data[at] << 8 | data[at + 1], packet = place / PACKET_BYTES % PACKETS;
            if (place % PACKET_BYTES >= sample.head_bytes[packet])
                sample.packets[packet][place % PACKET_BYTES] = data[at + 2];
        }
        compare_decoders(&sample, seed);
    }
    ctf_schema_free(schema);
    notices_free(&notices);
    buffer_free(&metadata);
    return 0;
}
