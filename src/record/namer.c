#include "record/namer.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "symbols/binary.h"
#include "tracer/core/glob.h"
#include "tracer/linux/hooks.h"

enum {
    /* Templates can make names of megabytes. */
    LONGEST_NAME_BYTES = 1000
};

struct named_module {
    struct binary *binary; /* NULL if it gives no names */
    bool has_told_of_stripping;
    const char *file_name;
    char path[];
};

/* Modules */

static bool is_same_build(const struct binary *binary, const char *path, const char *identity)
{
    char stamp[96] = "";
    struct stat status;
    if (stat(path, &status) == 0)
        snprintf(stamp, sizeof stamp, MODULE_STAMP_FORMAT, (long long)status.st_size,
                 (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return strcmp(*binary_build_id(binary) ? binary_build_id(binary) : stamp, identity) == 0;
}

static struct named_module *add_module(struct namer *namer, const struct spur_site_source *source)
{
    void **slot = table_slot(&namer->modules, source->format, strlen(source->format));
    struct named_module *module = slot ? *slot : NULL;
    if (!slot || module || !(*slot = module = calloc(1, sizeof *module + strlen(source->file) + 1)))
        return module;
    const char *slash = strrchr(memcpy(module->path, source->file, strlen(source->file)), '/');
    module->file_name = slash ? slash + 1 : module->path;
    struct spur_error error = {0};
    if (*module->path && (module->binary = binary_open(module->path, NULL, &error)) &&
        !is_same_build(module->binary, module->path, source->function)) {
        error_set(&error, SPUR_EIO, "%s: it is another build than the one that ran", module->path);
        binary_close(module->binary);
        module->binary = NULL;
    }
    /* Now, while the program waits, and before it can replace the file. */
    if (module->binary)
        binary_functions(module->binary, &(size_t){0});
    if (error.code)
        namer->say("%s; its functions go by their addresses", error.message);
    return module;
}

/* A recorder that has come later, or a recovery, may meet a function before its module. */
static struct named_module *find_module(struct namer *namer, struct class_table *table,
                                        const char *key)
{
    struct named_module *module = table_get(&namer->modules, key, strlen(key));
    for (uint32_t id = 1; !module && id <= class_table_last_id(table); id++) {
        struct class_description class;
        char *copy = spur_class_table_read(table, id, &class);
        if (copy && class.role == CLASS_ROLE_MODULE && strcmp(class.source.format, key) == 0)
            module = add_module(namer, &class.source);
        free(copy);
    }
    return module ? module
                  : add_module(namer, &(struct spur_site_source){.format = key, .file = ""});
}

/* Choosing */

static bool any_matches(const glob_list *globs, const char *text, size_t size)
{
    for (size_t i = 0; i < globs->count; i++)
        if (glob_matches(globs->items[i], strlen(globs->items[i]), text, size))
            return true;
    return false;
}

/* Where the brackets start that end just before `size`. */
static size_t skip_back(const char *text, size_t size, char open, char close)
{
    for (int depth = 0; size && (depth += (text[size - 1] == close) - (text[size - 1] == open));)
        size--;
    return size ? size - 1 : 0;
}

/* A template's name starts with the type of its result. */
static size_t skip_result(const char *text, size_t size)
{
    const char *word = memmem(text, size, "operator", strlen("operator"));
    for (size = word ? (size_t)(word - text) : size; size && text[size - 1] != ' ';)
        size = text[size - 1] == '>'   ? skip_back(text, size, '<', '>')
               : text[size - 1] == ')' ? skip_back(text, size, '(', ')')
                                       : size - 1;
    return size;
}

/* A function of C++ also goes by its name without its parameters, result, tags and arguments. */
static bool names_function(const glob_list *globs, const struct buffer *name)
{
    const char *text = name->data, *close = memrchr(text, ')', name->size);
    size_t size = close ? skip_back(text, (size_t)(close + 1 - text), '(', ')') : 0,
           start = skip_result(text, size);
    if (any_matches(globs, text, name->size))
        return true;
    for (; size > start; size = text[size - 1] == '>'   ? skip_back(text, size, '<', '>')
                                : text[size - 1] == ']' ? skip_back(text, size, '[', ']')
                                                        : 0)
        if (any_matches(globs, text + start, size - start))
            return true;
    return false;
}

static void list_wanted(struct namer *namer, const struct named_module *module, struct buffer *list)
{
    const struct function_choice *choice = namer->choice;
    size_t count = 0;
    const struct symbol_entry *symbols =
        module->binary ? binary_functions(module->binary, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && symbols[i + 1].address == symbols[i].address)
            continue;
        namer->text.size = 0;
        demangle(&namer->text, symbols[i].name);
        if (choice->names.count ? names_function(&choice->names, &namer->text) &&
                                      !names_function(&choice->unwanted_names, &namer->text)
                                : names_function(&choice->unwanted_names, &namer->text))
            buffer_append(list, &(uint32_t){(uint32_t)symbols[i].address}, sizeof(uint32_t));
    }
}

/* Returns its offset in the table, or 0. */
static uint32_t give_verdict(struct namer *namer, struct class_table *table,
                             const struct named_module *module)
{
    const struct function_choice *choice = namer->choice;
    if (!choice)
        return 0;
    struct buffer list = {0};
    bool is_wanted = !choice->modules.count ||
                     any_matches(&choice->modules, module->file_name, strlen(module->file_name)) ||
                     any_matches(&choice->modules, module->path, strlen(module->path));
    if (is_wanted && (choice->names.count || choice->unwanted_names.count))
        list_wanted(namer, module, &list);
    if (is_wanted && module->binary &&
        binary_mentions(module->binary, ".dynstr", "__cyg_profile_func_enter"))
        binary_prepare_lines(module->binary);
    struct module_verdict verdict = {choice->most_depth, !is_wanted || choice->names.count,
                                     module->binary &&
                                         binary_mentions(module->binary, ".comment", "clang"),
                                     (uint32_t)(list.size / sizeof(uint32_t))};
    uint32_t offset =
        list.failed ? 0 : spur_class_table_allocate(table, sizeof verdict + list.size);
    if (offset)
        memcpy(table->data + offset, &verdict, sizeof verdict);
    if (offset && list.size)
        memcpy(table->data + offset + sizeof verdict, list.data, list.size);
    buffer_free(&list);
    return offset;
}

/* Naming */

static void put_function(struct namer *namer, struct named_module *module, uint64_t address,
                         const struct symbol_entry *symbol)
{
    struct buffer *text = &namer->text;
    if (!symbol) {
        buffer_printf(text, "%s%s0x%" PRIx64, module->file_name, *module->file_name ? "+" : "",
                      address);
        return;
    }
    demangle(text, symbol->name);
    if (text->size <= LONGEST_NAME_BYTES)
        return;
    for (text->size = LONGEST_NAME_BYTES; (text->data[text->size] & 0xC0) == 0x80;)
        text->size--;
    buffer_printf(text, "...+0x%" PRIx64, symbol->address);
}

static void name_function(struct namer *namer, struct named_module *module,
                          struct class_description *class)
{
    uint64_t address = class->source.line;
    const struct symbol_entry *symbol =
        module->binary ? binary_function_at(module->binary, address) : NULL;
    bool is_begin = class->role == SPUR_ROLE_BEGIN;
    struct source_line source = module->binary && is_begin
                                    ? binary_function_line(module->binary, address)
                                    : (struct source_line){0};
    if (module->binary && !symbol && !module->has_told_of_stripping)
        namer->say(
            "%s: it lacks symbols, so some of its functions go by their addresses; is it stripped?",
            module->path);
    module->has_told_of_stripping |= !symbol;
    namer->has_chosen_function = true;
    put_function(namer, module, address, symbol);
    buffer_append(&namer->text, is_begin ? "_begin" : "_end",
                  is_begin ? sizeof "_begin" : sizeof "_end");
    class->name = namer->text.data;
    class->has_source = source.file;
    class->source = (struct spur_site_source){
        .format = "", .file = source.file, .function = "", .line = source.line};
}

/* The call itself lies just before the address that it returns to. */
static void name_caller(struct namer *namer, struct named_module *module,
                        struct class_description *class, uint64_t range[2])
{
    uint64_t address = range[0] = range[1] = class->source.line;
    const struct symbol_entry *symbol =
        module->binary ? binary_function_at(module->binary, address - 1) : NULL;
    struct source_line source =
        module->binary ? binary_line_at(module->binary, address - 1) : (struct source_line){0};
    put_function(namer, module, address, symbol);
    if (source.file)
        buffer_printf(&namer->text, " (%s:%" PRIu32 ")",
                      strrchr(source.file, '/') ? strrchr(source.file, '/') + 1 : source.file,
                      source.line);
    else if (symbol)
        buffer_printf(&namer->text, "+0x%" PRIx64, address - symbol->address);
    buffer_append(&namer->text, "", 1);
    struct spur_site_field *field = &class->fields[class->field_count - 1];
    *field = (struct spur_site_field){
        field->name, SPUR_SHAPE_ENUM, SPUR_SCALAR_X32, FIELD_MEANS_RANGES, 0, 1, namer->text.data,
        range};
    class->has_source = false;
}

static bool give_name(struct namer *namer, struct class_table *table, uint32_t id,
                      struct class_description class)
{
    bool is_module = class.role == CLASS_ROLE_MODULE;
    struct named_module *module = is_module ? add_module(namer, &class.source)
                                            : find_module(namer, table, class.source.format);
    uint64_t range[2];
    if (!module)
        return false;
    if (is_module)
        class.source.line = give_verdict(namer, table, module);
    namer->text.size = 0;
    if (is_module) {
        namer->has_met_function |= module->binary && binary_mentions(module->binary, ".dynstr",
                                                                     "__cyg_profile_func_enter");
        buffer_printf(&namer->text, "module:%s%c", module->file_name, '\0');
        class.name = namer->text.data;
    } else if (class.field_count) {
        name_caller(namer, module, &class, range);
    } else {
        name_function(namer, module, &class);
    }
    class.is_unnamed = false;
    return !namer->text.failed && spur_class_table_replace(table, id, &class);
}

static char *read_named(struct class_namer *base, struct class_table *table, uint32_t id,
                        struct class_description *class)
{
    char *copy = spur_class_table_read(table, id, class);
    if (!copy || !class->is_unnamed)
        return copy;
    base->has_failed |= !give_name((struct namer *)base, table, id, *class);
    free(copy);
    return spur_class_table_read(table, id, class);
}

void namer_init(struct namer *namer, const struct function_choice *choice, transcript_speaker *say)
{
    *namer = (struct namer){.base.read = read_named, .choice = choice, .say = say};
}

void namer_free(struct namer *namer)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(&namer->modules, &at)); free(*slot))
        if (*slot)
            binary_close(((struct named_module *)*slot)->binary);
    table_free(&namer->modules);
    buffer_free(&namer->text);
}
