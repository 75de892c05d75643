/* The words of the JSON dialects that both their parsers and their writers need. */
#ifndef SPUR_FORMATS_CTF_KEYWORDS_H
#define SPUR_FORMATS_CTF_KEYWORDS_H

#include "formats/ctf/schema.h"

enum {
    CTF2_ROLE_COUNT = CTF_ROLE_CLOCK + 1
};

extern const char *const ctf2_role_names[CTF2_ROLE_COUNT];
extern const char *const ctf2_origin_names[CTF_SCOPE_COUNT];
extern const char *const proposal_scope_names[CTF_SCOPE_COUNT];

#endif
