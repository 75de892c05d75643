/* What DWARF tells of an address. Clang writes no table of addresses, so the units' own are used.
 */
#include <dwarf.h>

#include "symbols/elfutils.h"

enum {
    /* These take about a quarter of a second. */
    MOST_PREPARED_BYTES = 16 << 20,
    DEEPEST_SCOPE = 64,
};

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct code_range *)a)->begin, ((const struct code_range *)b)->begin);
}

/* The linker leaves code that it has dropped at the address 0. */
static void add_ranges(struct code_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, begin, end;
    for (ptrdiff_t at = 0; (at = elfutils.dwarf_ranges(die, at, &base, &begin, &end)) > 0;)
        if (begin && !VECTOR_PUSH(ranges, (struct code_range){begin, end, *die}))
            return;
}

static struct code_range *find_range(const struct code_ranges *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < ranges->items[low - 1].end ? &ranges->items[low - 1] : NULL;
}

static void read_units(struct binary *binary)
{
    if (binary->has_units)
        return;
    binary->has_units = true;
    binary->dwarf = elfutils.dwarf_begin_elf(binary_debug_elf(binary), DWARF_C_READ, NULL);
    if (binary_has_changed(binary))
        return;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         binary->dwarf &&
         elfutils.dwarf_get_units(binary->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        add_ranges(&binary->units, &die);
    VECTOR_SORT(&binary->units, compare_ranges);
}

static void add_functions(struct code_ranges *functions, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (int next = elfutils.dwarf_child(scope, &die); next == 0;
         next = elfutils.dwarf_siblingof(&die, &die)) {
        int tag = elfutils.dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &die);
        else if (tag == DW_TAG_namespace && depth < DEEPEST_SCOPE)
            add_functions(functions, &die, depth + 1);
    }
}

static struct code_range *find_unit(struct binary *binary, uint64_t address)
{
    read_units(binary);
    return find_range(&binary->units, address);
}

/* A unit with many ranges has its functions listed once. */
static Dwarf_Die *find_function(struct binary *binary, struct code_range *unit, uint64_t address)
{
    void **slot =
        unit ? table_slot_pair(&binary->functions_of_units, (uintptr_t)unit->die.addr, 0) : NULL;
    if (slot && !*slot && (*slot = calloc(1, sizeof(struct code_ranges)))) {
        struct code_ranges *functions = *slot;
        add_functions(functions, &unit->die, 0);
        VECTOR_SORT(functions, compare_ranges);
    }
    struct code_range *function = slot && *slot ? find_range(*slot, address) : NULL;
    return function ? &function->die : NULL;
}

static struct source_line make_line(struct binary *binary, struct code_range *unit,
                                    const char *file, uint64_t line)
{
    Dwarf_Attribute attribute;
    const char *folder =
        file && *file != '/'
            ? elfutils.dwarf_formstring(elfutils.dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute))
            : NULL;
    void **slot =
        folder ? table_slot_pair(&binary->paths, (uintptr_t)folder, (uintptr_t)file) : NULL;
    if (slot && !*slot)
        *slot = arena_printf(&binary->paths.keys, "%s/%s", folder, file);
    return (struct source_line){!line ? NULL : slot && *slot ? *slot : file, (uint32_t)line};
}

static struct source_line look_up_line(struct binary *binary, struct code_range *unit,
                                       uint64_t address)
{
    Dwarf_Line *row = unit ? elfutils.dwarf_getsrc_die(&unit->die, address) : NULL;
    int line;
    return row && elfutils.dwarf_lineno(row, &line) == 0
               ? make_line(binary, unit, elfutils.dwarf_linesrc(row, NULL, NULL), (uint64_t)line)
               : (struct source_line){0};
}

static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *found, int depth)
{
    Dwarf_Die die;
    for (int next = elfutils.dwarf_child(scope, &die); next == 0;
         next = elfutils.dwarf_siblingof(&die, &die)) {
        int tag = elfutils.dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && elfutils.dwarf_haspc(&die, address) > 0) {
            *found = die;
            return true;
        }
        if (tag == DW_TAG_lexical_block && depth < DEEPEST_SCOPE &&
            find_inlined(&die, address, found, depth + 1))
            return true;
    }
    return false;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return elfutils.dwarf_formudata(elfutils.dwarf_attr(die, name, &attribute), &number) == 0
               ? number
               : 0;
}

struct source_line binary_line_at(struct binary *binary, uint64_t address)
{
    struct code_range *unit = find_unit(binary, address);
    Dwarf_Die *function = find_function(binary, unit, address), inlined;
    Dwarf_Files *files;
    if (!function || !find_inlined(function, address, &inlined, 0) ||
        elfutils.dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        return look_up_line(binary, unit, address);
    return make_line(
        binary, unit,
        elfutils.dwarf_filesrc(files, number_of(&inlined, DW_AT_call_file), NULL, NULL),
        number_of(&inlined, DW_AT_call_line));
}

/* The table of lines would give that of the first statement, or of whatever is inlined there. */
struct source_line binary_function_line(struct binary *binary, uint64_t address)
{
    struct code_range *unit = find_unit(binary, address);
    Dwarf_Die *function = find_function(binary, unit, address);
    const char *file = function ? elfutils.dwarf_decl_file(function) : NULL;
    int line;
    return file && elfutils.dwarf_decl_line(function, &line) == 0
               ? make_line(binary, unit, file, (uint64_t)line)
               : look_up_line(binary, unit, address);
}

const char *binary_declared_function(struct binary *binary, uint64_t address, uint64_t *start)
{
    Dwarf_Die *function = find_function(binary, find_unit(binary, address), address);
    Dwarf_Addr entry;
    if (!function || elfutils.dwarf_entrypc(function, &entry) != 0 || entry > address)
        return NULL;
    *start = entry;
    return elfutils.dwarf_diename(function);
}

void binary_prepare_lines(struct binary *binary)
{
    GElf_Shdr header;
    read_units(binary);
    const Elf_Data *lines = binary_find_section(binary_debug_elf(binary), ".debug_line", &header);
    for (size_t i = 0; lines && lines->d_size <= MOST_PREPARED_BYTES && i < binary->units.count;
         i++)
        binary_function_line(binary, binary->units.items[i].begin);
}

void binary_free_lines(struct binary *binary)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(&binary->functions_of_units, &at)); free(*slot))
        if (*slot)
            VECTOR_FREE((struct code_ranges *)*slot);
    table_free(&binary->functions_of_units);
    table_free(&binary->paths);
    VECTOR_FREE(&binary->units);
    if (binary->dwarf)
        elfutils.dwarf_end(binary->dwarf);
}
