/*
 * LTTng's index of a stream file, index/NAME.idx. All is big-endian. Four 32-bit words (magic,
 * major, minor, entry size) are followed by an entry for each packet, made of the 64-bit words
 * below; the last two came with version 1.1.
 */
#ifndef SPUR_FORMATS_CTF_INDEX_H
#define SPUR_FORMATS_CTF_INDEX_H

#include <stdint.h>

#define INDEX_MAGIC UINT32_C(0xC1F1DCC1)

enum entry_word {
    WORD_OFFSET_BYTES,
    WORD_TOTAL_BITS,
    WORD_CONTENT_BITS,
    WORD_BEGIN_TICKS,
    WORD_END_TICKS,
    WORD_DISCARDED_EVENTS,
    WORD_STREAM_CLASS_ID,
    WORD_STREAM_ID,
    WORD_SEQUENCE_NUMBER,
    WORD_COUNT,
};

enum {
    INDEX_HEADER_BYTES = 16
};

#endif
