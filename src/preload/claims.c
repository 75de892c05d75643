#include "preload/claims.h"

#include <errno.h>

#include "preload/loaded.h"
#include "preload/preload.h"
#include "preload/sanitizers.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names */
extern __attribute__((visibility("hidden"))) const struct claim __start_spur_claims[],
    __stop_spur_claims[];

/* By this the libraries know their like, since a nested recording may bring other copies. */
EXPORTED const char spur_preload_mark = 0;

bool claims_have_failed;

enum binding {
    BOUND_LATER,
    BOUND_TO_SPUR,
    BOUND_TO_ANOTHER,
};

/* The modules come in the order in which the loader searches them. */
static int bind_in(struct dl_phdr_info *module, size_t size_bytes, void *context)
{
    (void)size_bytes;
    const struct claim *claim = context;
    if (!loaded_defines(module, claim->name) ||
        (claim->may_follow_sanitizer && loaded_defines(module, SANITIZER_SIGN)))
        return BOUND_LATER;
    return loaded_defines(module, "spur_preload_mark") ? BOUND_TO_SPUR : BOUND_TO_ANOTHER;
}

__attribute__((constructor)) static void check_claims(void)
{
    const struct claim *claim = __start_spur_claims;
    while (claim < __stop_spur_claims && dl_iterate_phdr(bind_in, (void *)claim) == BOUND_TO_SPUR)
        claim++;
    claims_have_failed = claim < __stop_spur_claims;
    if (claims_have_failed)
        spur_hooks_note_unhooked(program_invocation_short_name, MISSED_FOR_DEFINITION);
}
