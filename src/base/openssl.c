#include "base/openssl.h"

#include <pthread.h>

/* It brings libcrypto along. */
#ifdef OPENSSL_SHLIB_VERSION
#define LIBRARY "libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#else
#define LIBRARY "libssl.so." SHLIB_VERSION_NUMBER
#endif

struct openssl openssl;
static bool is_loaded;

static void load_library(void)
{
    static const char *const names[] = {OPENSSL_CALLS(LIBRARY_NAME) NULL};
    is_loaded = library_load(LIBRARY, names, &openssl);
}

bool openssl_load(struct spur_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return is_loaded ||
           fail(error, SPUR_EUNSUPPORTED, "this needs OpenSSL, and " LIBRARY " cannot be loaded");
}
