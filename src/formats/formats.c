#include "formats/formats.h"

#include "formats/ctf/ctf.h"
#include "formats/jsonl/jsonl.h"
#include "formats/text/text.h"

const struct format formats[] = {
    {"ctf", &ctf_source, NULL},
    {"text", NULL, text_open_printer},
    {"jsonl", NULL, jsonl_open_printer},
    {0},
};
