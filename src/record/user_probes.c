#include "record/user_probes.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/quote.h"
#include "record/preloads.h"
#include "symbols/binary.h"
#include "tracer/core/glob.h"

enum {
    MOST_ARGUMENTS = 12,
    MOST_PROBES = 1000,
    NAME_COLUMNS = 47,
};

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* One option, taken apart. Its texts are in the arena. */
struct wish {
    const char *option;
    char *path;
    char *glob;
    bool has_arguments;
    size_t argument_count;
    struct {
        const char *name, *type; /* either may be NULL */
    } arguments[MOST_ARGUMENTS];
    struct binary *binary;
};

static bool is_type(const char *word)
{
    return strcmp(word, "string") == 0 || (*word && strchr("sux", *word) &&
                                           (!strcmp(word + 1, "8") || !strcmp(word + 1, "16") ||
                                            !strcmp(word + 1, "32") || !strcmp(word + 1, "64")));
}

static bool parse_arguments(struct wish *wish, char *list, struct spur_error *error)
{
    wish->has_arguments = true;
    for (char *word; *list && (word = strsep(&list, ","));) {
        char *type = word += strspn(word, " ");
        const char *name = strchr(word, ':') || !is_type(word) ? strsep(&type, ":") : NULL;
        if (wish->argument_count == MOST_ARGUMENTS || (type && !is_type(type)) ||
            (name &&
             (!*name || isdigit((unsigned char)*name) || name[strspn(name, NAME_CHARACTERS)])))
            return fail(error, SPUR_EUSAGE,
                        "%s: give up to %d arguments as NAME, TYPE or NAME:TYPE, where a type is "
                        "string, s8 to s64, u8 to u64 or x8 to x64",
                        wish->option, MOST_ARGUMENTS);
        wish->arguments[wish->argument_count].name = name;
        wish->arguments[wish->argument_count++].type = type;
        if (!list)
            break;
    }
    return true;
}

/* A file has a slash in it, unless one must be given; then it may be a program's name. */
static bool open_wish(struct wish *wish, const char *text, const char *program, bool needs_file,
                      struct arena *arena, struct spur_error *error)
{
    char found[PATH_MAX];
    if (!(wish->glob = arena_printf(arena, "%s", text)))
        return fail_memory(error);
    char *slash = strrchr(wish->glob, '/'),
         *colon = slash || needs_file ? strchr(slash ? slash : wish->glob, ':') : NULL;
    if (colon || (slash && !needs_file)) {
        program = wish->glob;
        wish->glob = colon ? colon + 1 : "*";
        *(colon ? colon : &(char){0}) = '\0';
    }
    char *open = strrchr(wish->glob, '('), *end = wish->glob + strlen(wish->glob);
    if (open && end[-1] == ')') {
        *open = end[-1] = '\0';
        if (!parse_arguments(wish, open + 1, error))
            return false;
    }
    if (!program || !*wish->glob)
        return fail(error, SPUR_EUSAGE, "%s takes %s, not \"%s\"", wish->option,
                    needs_file ? "FILE:FUNCTION"
                               : "PROVIDER:NAME with a command, or FILE:PROVIDER:NAME",
                    text);
    if (!(wish->path = arena_printf(
              arena, "%s",
              !strchr(program, '/') && program_find(program, found) ? found : program)))
        return fail_memory(error);
    return (wish->binary = binary_open(wish->path, NULL, error));
}

static void put_fetch(struct buffer *out, const struct wish *wish, size_t index, const char *place,
                      const char *own_type)
{
    const char *name = wish->arguments[index].name, *type = wish->arguments[index].type;
    bool is_string = type && strcmp(type, "string") == 0;
    if (name)
        buffer_printf(out, " %s=", name);
    else
        buffer_printf(out, " arg%zu=", index + 1);
    buffer_printf(out, is_string ? "+0(%s):%s" : "%s:%s", place, type ? type : own_type);
}

static bool add_probe(struct user_probes *probes, const struct wish *wish, struct user_probe probe,
                      struct buffer *fetches, struct spur_error *error)
{
    probe.path = wish->path;
    probe.fetches =
        fetches->failed
            ? NULL
            : arena_string(&probes->arena, fetches->data ? fetches->data : "", fetches->size);
    buffer_free(fetches);
    for (size_t i = 0; i < probes->list.count; i++)
        if (probes->list.items[i].offset_bytes == probe.offset_bytes &&
            strcmp(probes->list.items[i].path, probe.path) == 0)
            return true;
    if (probes->list.count == MOST_PROBES)
        return fail(error, SPUR_ELIMIT, "%s: \"%s\" makes more than %d probes; narrow it",
                    wish->option, wish->glob, MOST_PROBES);
    return (probe.name && probe.fetches && VECTOR_PUSH(&probes->list, probe)) || fail_memory(error);
}

/* Static probes. Their arguments are operands of the machine's assembly language. */

#if defined(__x86_64__)

static const char *const argument_registers[] = {"%di", "%si", "%dx", "%cx", "%r8", "%r9"};

/* The kernel knows a register by one name, whatever part of it is meant. Returns the text's end. */
static const char *put_register(struct buffer *out, const char *text)
{
    static const char *const names[] = {"ax", "bx", "cx", "dx", "si", "di", "bp", "sp"};
    size_t size = *text++ == '%' ? strspn(text, NAME_CHARACTERS) : 0;
    char *end;
    if (*text == 'r' && isdigit((unsigned char)text[1])) {
        buffer_printf(out, "%%r%lu", strtoul(text + 1, &end, 10));
        return text + size;
    }
    for (size_t i = 0; size >= 2 && i < COUNT_OF(names); i++) {
        if (memmem(text, size, names[i], 2) ||
            (size == 2 && i < 4 && text[0] == names[i][0] && text[1] == 'l')) {
            buffer_printf(out, "%%%s", names[i]);
            return text + size;
        }
    }
    return NULL;
}

/* As "symbol(%rip)", "symbol+8(%rip)" or "8+symbol(%rip)". */
static bool put_variable(struct buffer *out, const char *text, struct binary *binary,
                         uint64_t shift)
{
    char *end, name[256];
    long before = strtol(text, &end, 0);
    text = end > text && *end == '+' ? end + 1 : text;
    size_t size = strspn(text, NAME_CHARACTERS ".");
    long after = strtol(text + size, &end, 0);
    uint64_t address;
    snprintf(name, sizeof name, "%.*s", (int)size, text);
    if (strcmp(end, "(%rip)") != 0 || !binary_find_data(binary, name, &address))
        return false;
    buffer_printf(out, "@+%#" PRIx64, address + before + after + shift);
    return true;
}

static bool put_operand(struct buffer *out, const char *text, struct binary *binary, uint64_t shift)
{
    char *end;
    long number = strtol(text + (*text == '$'), &end, 0);
    if (*text == '$') {
        buffer_printf(out, "\\%ld", number);
        return !*end;
    }
    if (strstr(text, "(%rip)"))
        return put_variable(out, text, binary, shift);
    bool is_memory = *end == '(';
    if (is_memory)
        buffer_printf(out, "%+ld(", number);
    const char *rest = put_register(out, is_memory ? end + 1 : text);
    buffer_puts(out, is_memory ? ")" : "");
    return rest && strcmp(rest, is_memory ? ")" : "") == 0;
}

#else

static const char *const argument_registers[] = {
#ifdef __aarch64__
    "%x0", "%x1", "%x2", "%x3", "%x4",
    "%x5", "%x6", "%x7"
#else
    NULL
#endif
};

/* Those of aarch64: "5", "x0", "[sp]" and "[x1, 16]". */
static bool put_operand(struct buffer *out, const char *text, struct binary *binary, uint64_t shift)
{
    (void)binary, (void)shift;
    char *end;
    long number = strtol(text, &end, 0);
    if (end > text) {
        buffer_printf(out, "\\%ld", number);
        return !*end;
    }
    bool is_memory = *text == '[';
    int size = (int)strspn(text += is_memory, "xsp0123456789");
    number = text[size] == ',' ? strtol(text + size + 1, &end, 0) : 0;
    const char *rest = text[size] == ',' ? end : text + size;
    if (is_memory)
        buffer_printf(out, "%+ld(%%%.*s)", number, size, text);
    else
        buffer_printf(out, "%%%.*s", size, text);
    return argument_registers[0] && size && strcmp(rest, is_memory ? "]" : "") == 0;
}

#endif

/* Each is "SIZE@OPERAND", where the size of a signed one is negative. An operand may hold ", ". */
static void put_static_fetches(struct buffer *out, const struct wish *wish,
                               const struct static_probe *site, const struct user_probe *probe,
                               transcript_speaker *say)
{
    const char *at = site->arguments;
    for (size_t index = 0, size; *(at += strspn(at, " ")) && index < MOST_ARGUMENTS;
         index++, at += size) {
        for (size = strcspn(at, " "); at[size] && at[size - 1] == ',';)
            size += 1 + strcspn(at + size + 1, " ");
        char operand[256], type[8], *end;
        snprintf(operand, sizeof operand, "%.*s", (int)size, at);
        long bytes = strtol(operand, &end, 10);
        snprintf(type, sizeof type, "%c%d", bytes < 0 ? 's' : 'u', (int)(labs(bytes) % 9 * 8));
        struct buffer place = {0};
        bool is_known =
            *end == '@' && is_type(type) &&
            put_operand(&place, end + 1, wish->binary, probe->offset_bytes - site->address);
        buffer_append(&place, "", 1);
        if (is_known && !place.failed)
            put_fetch(out, wish, index, place.data, type);
        else
            say("--usdt: argument %zu of %s is left out, since the kernel cannot fetch \"%s\"",
                index + 1, probe->name, operand);
        buffer_free(&place);
    }
}

bool user_probes_add_static(struct user_probes *probes, const char *text, const char *program,
                            transcript_speaker *say, struct spur_error *error)
{
    struct wish wish = {.option = "--usdt"};
    static_probes sites = {0};
    bool is_added = open_wish(&wish, text, program, false, &probes->arena, error) &&
                    (binary_list_probes(wish.binary, &sites) || fail_memory(error));
    bool has_match = false;
    for (const struct static_probe *site = sites.items;
         is_added && site < sites.items + sites.count; site++) {
        struct user_probe probe = {
            .name = arena_printf(&probes->arena, "%s:%s", site->provider, site->name)};
        size_t glob_size = strlen(wish.glob);
        if (!probe.name ||
            (!glob_matches(wish.glob, glob_size, probe.name, strlen(probe.name)) &&
             !glob_matches(wish.glob, glob_size, site->name, strlen(site->name))) ||
            !binary_offset_of(wish.binary, site->address, &probe.offset_bytes))
            continue;
        if (site->semaphore &&
            !binary_offset_of(wish.binary, site->semaphore, &probe.semaphore_offset_bytes)) {
            say("--usdt: %s is left out, since its semaphore is not in the file", probe.name);
            continue;
        }
        struct buffer fetches = {0};
        put_static_fetches(&fetches, &wish, site, &probe, say);
        is_added = add_probe(probes, &wish, probe, &fetches, error);
        has_match = true;
    }
    if (is_added && !has_match)
        is_added = sites.count
                       ? fail(error, SPUR_EIO,
                              "--usdt: no probe of %s matches \"%s\"; --usdt-list lists them",
                              wish.path, wish.glob)
                       : fail(error, SPUR_EIO,
                              "--usdt: %s has no static probes; for those of a library, give its "
                              "path and a colon first",
                              wish.path);
    VECTOR_FREE(&sites);
    binary_close(wish.binary);
    return is_added;
}

/* Entries of functions */

static bool add_entry(struct user_probes *probes, const struct wish *wish,
                      const struct symbol_entry *symbol, const struct buffer *name,
                      struct spur_error *error)
{
    struct user_probe probe = {
        .name = arena_printf(&probes->arena, "uprobe:%.*s", (int)name->size, name->data)};
    struct buffer fetches = {0};
    if (wish->argument_count > COUNT_OF(argument_registers) ||
        (wish->argument_count && !argument_registers[0]))
        return fail(error, SPUR_EUSAGE,
                    "--uprobe: only arguments that are passed in registers can be recorded");
    for (size_t i = 0; i < (wish->has_arguments ? wish->argument_count
                                                : MIN(COUNT_OF(argument_registers), (size_t)6)) &&
                       argument_registers[i];
         i++)
        put_fetch(&fetches, wish, i, argument_registers[i], "x64");
    binary_offset_of(wish->binary, symbol->address, &probe.offset_bytes);
    return add_probe(probes, wish, probe, &fetches, error);
}

bool user_probes_add_entries(struct user_probes *probes, const char *text, struct spur_error *error)
{
    struct wish wish = {.option = "--uprobe"};
    struct buffer name = {0};
    size_t count = 0;
    bool is_added = open_wish(&wish, text, NULL, true, &probes->arena, error), has_match = false;
    const struct symbol_entry *symbols = is_added ? binary_functions(wish.binary, &count) : NULL;
    for (size_t i = count; is_added && i--; name.size = 0) {
        demangle(&name, symbols[i].name);
        const char *parameters = name.failed ? NULL : memchr(name.data, '(', name.size);
        /* A part that the compiler has split off is jumped to, and not called. */
        if (name.failed || strstr(symbols[i].name, ".cold") || !symbols[i].size_bytes ||
            !binary_offset_of(wish.binary, symbols[i].address, &(uint64_t){0}) ||
            (!glob_matches(wish.glob, strlen(wish.glob), name.data,
                           parameters ? (size_t)(parameters - name.data) : name.size) &&
             strcmp(wish.glob, symbols[i].name) != 0))
            continue;
        is_added = add_entry(probes, &wish, &symbols[i], &name, error);
        has_match = true;
    }
    if (is_added && !has_match)
        is_added =
            fail(error, SPUR_EIO,
                 "--uprobe: %s has no function \"%s\"; is it stripped, or is the function inlined?",
                 wish.path, wish.glob);
    buffer_free(&name);
    binary_close(wish.binary);
    return is_added;
}

void user_probes_print(const struct user_probes *probes, struct buffer *out)
{
    for (size_t i = 0; i < probes->list.count; i++) {
        const struct user_probe *probe = &probes->list.items[i], *first = probes->list.items;
        while (strcmp(first->name, probe->name) != 0)
            first++;
        if (first < probe)
            continue;
        size_t start = out->size;
        buffer_put_printable(out, probe->name);
        const char *between = "";
        for (const char *at = probe->fetches; (at = strchr(at, ' ')); between = ", ") {
            const char *type = strchr(++at, ':');
            buffer_printf(out, "%*s%s%.*s%.*s",
                          *between ? 0 : MAX(NAME_COLUMNS - (int)(out->size - start), 1), "",
                          between, (int)strcspn(at, "="), at, (int)strcspn(type, " "), type);
        }
        buffer_puts(out, "\n");
    }
}
