#include "formats/ctf/decoder/plan.h"

#include "base/bits.h"
#include "model/limits.h"

/* Sizes stop growing here, past any file, so that sums of them cannot overflow. */
#define HUGE_BITS (UINT64_C(1) << 61)
#define NO_RUN SIZE_MAX

/* What is known of the position before the data is seen: it is residue, modulo a power of two. */
struct bit_phase {
    uint64_t modulus;
    uint64_t residue;
};

struct compilation {
    struct plan_compiler *compiler;
    const struct plan_request *request;
    struct arena *arena;
    enum ctf_scope_id scope;
    struct bit_phase phase;
    size_t run; /* the OP_RUN that fixed fields may still join */
    uint32_t frame_used;
    uint32_t frame_size;
    unsigned sources;
    bool failed;
    struct op spare; /* takes what is written after a failure */
};

static uint64_t add_sizes(uint64_t a, uint64_t b)
{
    return MIN(a + b, HUGE_BITS);
}

static uint64_t multiply_sizes(uint64_t a, uint64_t b)
{
    return (uint64_t)MIN((uint128_t)a * b, HUGE_BITS);
}

static uint64_t align_up(uint64_t bits, uint64_t alignment)
{
    return (bits + alignment - 1) & ~(alignment - 1);
}

static size_t op_count(const struct compilation *c)
{
    return c->compiler->ops.count;
}

static struct op *op_at(struct compilation *c, size_t index)
{
    return c->failed ? &c->spare : &c->compiler->ops.items[index];
}

/* The result lasts until the next call. */
static struct op *emit(struct compilation *c, enum opcode code, const struct ctf_type *type,
                       uint32_t place)
{
    struct op op = {.code = code, .type = type, .place = place, .slot = CTF_NO_SLOT};
    op.kind = type ? type->shown.kind : SPUR_KIND_NULL;
    op.takes_roles = c->request->takes_roles;
    if (!VECTOR_PUSH(&c->compiler->ops, op))
        c->failed = true;
    return op_at(c, op_count(c) - 1);
}

uint32_t plan_slots_before(const struct plan_request *request, enum ctf_scope_id scope)
{
    uint32_t count = 0;
    for (enum ctf_scope_id earlier = 0; earlier < scope; earlier++)
        count += request->scopes[earlier] ? request->scopes[earlier]->slot_count : 0;
    return count;
}

static uint32_t saved_slot(const struct compilation *c, const struct ctf_type *type)
{
    return type->save_slot == CTF_NO_SLOT
               ? CTF_NO_SLOT
               : plan_slots_before(c->request, c->scope) + type->save_slot;
}

static uint32_t source_slot(struct compilation *c, const struct ctf_type *type)
{
    if (type->source_slot == CTF_NO_SLOT)
        return CTF_NO_SLOT;
    c->sources |= 1u << type->source_scope;
    return plan_slots_before(c->request, type->source_scope) + type->source_slot;
}

static uint32_t take_places(struct compilation *c, uint32_t count)
{
    uint32_t first = c->frame_used;
    c->frame_used += count;
    c->frame_size = MAX(c->frame_size, c->frame_used);
    return first;
}

static void start_run(struct compilation *c, uint64_t align_bits)
{
    c->run = op_count(c);
    emit(c, OP_RUN, NULL, NO_VALUE)->mask = align_bits - 1;
}

/* Adds bits to the run, and returns their offset in it. */
static uint64_t extend_run(struct compilation *c, uint64_t bits)
{
    if (c->run == NO_RUN)
        start_run(c, 1);
    struct op *run = op_at(c, c->run);
    uint64_t offset = run->bits;
    run->bits = add_sizes(offset, bits);
    c->phase.residue = (c->phase.residue + bits) & (c->phase.modulus - 1);
    return offset;
}

static void align_to(struct compilation *c, uint64_t align_bits)
{
    if (align_bits <= c->phase.modulus) {
        uint64_t padding = -c->phase.residue & (align_bits - 1);
        if (padding)
            extend_run(c, padding);
        return;
    }
    /* A run that only aligns, and less strictly, can do this too. */
    if (c->run != NO_RUN && c->run + 1 == op_count(c) && op_at(c, c->run)->bits == 0)
        op_at(c, c->run)->mask = align_bits - 1;
    else
        start_run(c, align_bits);
    c->phase = (struct bit_phase){align_bits, 0};
}

/* After data of an unknown size that is a multiple of unit_bits. */
static void pass_unknown_size(struct compilation *c, uint64_t unit_bits)
{
    c->run = NO_RUN;
    if (unit_bits)
        c->phase.modulus = MIN(c->phase.modulus, unit_bits & -unit_bits);
    c->phase.residue &= c->phase.modulus - 1;
}

static bool is_aligned(struct bit_phase phase, uint64_t align_bits)
{
    return phase.modulus >= align_bits && phase.residue % align_bits == 0;
}

static struct bit_phase either_phase(struct bit_phase a, struct bit_phase b)
{
    uint64_t differences = (a.residue ^ b.residue) | a.modulus | b.modulus;
    uint64_t modulus = differences & -differences;
    return (struct bit_phase){modulus, a.residue & (modulus - 1)};
}

struct extent {
    uint64_t bits;
    uint64_t values;
};

static bool measure_inert(const struct compilation *c, const struct ctf_type *type,
                          struct extent *extent);

/* Of a static array, from where its first element starts. */
static struct extent repeat_extent(const struct ctf_type *array, struct extent element)
{
    struct extent whole = {0, add_sizes(1, multiply_sizes(array->length, element.values))};
    uint64_t stride_bits = align_up(element.bits, array->members[0].type->align_bits);
    if (array->length)
        whole.bits = add_sizes(multiply_sizes(array->length - 1, stride_bits), element.bits);
    return whole;
}

static bool measure_views(const struct compilation *c, const struct ctf_type *type,
                          struct extent *extent)
{
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct ctf_type *view = type->members[i].type;
        struct extent inner;
        if (view->align_bits > type->align_bits || !measure_inert(c, view, &inner) ||
            (i && inner.bits != extent->bits))
            return false;
        *extent = (struct extent){inner.bits, add_sizes(extent->values, inner.values)};
    }
    return true;
}

/* Measures a type that always has one size, and that nothing needs to look into to get past. */
static bool measure_inert(const struct compilation *c, const struct ctf_type *type,
                          struct extent *extent)
{
    *extent = (struct extent){0, 1};
    if (type->roles || type->unit_bits || type->save_slot != CTF_NO_SLOT ||
        type->source_slot != CTF_NO_SLOT)
        return false;
    struct extent inner;
    switch (type->layout) {
    case CTF_FIXED:
        extent->bits = type->shown.size_bits;
        return !c->request->checks_order;
    case CTF_BYTES:
        extent->bits = multiply_sizes(type->length, 8);
        return true;
    case CTF_STRUCT:
        for (uint32_t i = 0; i < type->member_count; i++) {
            const struct ctf_type *member = type->members[i].type;
            if (!measure_inert(c, member, &inner))
                return false;
            extent->bits = add_sizes(align_up(extent->bits, member->align_bits), inner.bits);
            extent->values = add_sizes(extent->values, inner.values);
        }
        return true;
    case CTF_ARRAY:
        if (type->members[0].type->align_bits > type->align_bits ||
            !measure_inert(c, type->members[0].type, &inner))
            return false;
        *extent = repeat_extent(type, inner);
        return true;
    case CTF_UNION:
        return measure_views(c, type, extent);
    case CTF_NULL:
        return true;
    default:
        return false;
    }
}

/* Whether the field can be had from one 8-byte load, a shift and a mask. */
static bool fits_one_word(const struct ctf_type *type, struct bit_phase phase)
{
    unsigned latest_start = phase.modulus >= 8 ? phase.residue % 8 : 7;
    return !type->reversed_bits && latest_start + type->shown.size_bits <= 64;
}

static enum opcode load_code(const struct ctf_type *type, struct bit_phase phase)
{
    bool is_float = type->shown.kind == SPUR_KIND_FLOAT;
    if (!fits_one_word(type, phase) || type->shown.kind == SPUR_KIND_BOOL || type->fraction_bits)
        return OP_LOAD_ANY;
    if (is_float && type->shown.size_bits != 64)
        return type->shown.size_bits == 32 && !type->big_endian ? OP_LOAD_FLOAT_LE : OP_LOAD_ANY;
    return type->big_endian ? OP_LOAD_BE : OP_LOAD_LE;
}

static struct op *emit_access(struct compilation *c, enum opcode code, const struct ctf_type *type,
                              uint32_t place, uint64_t offset_bits)
{
    unsigned size_bits = MIN(type->shown.size_bits, 64);
    struct op *op = emit(c, code, type, place);
    op->bits = offset_bits;
    op->mask = bit_mask(size_bits);
    op->shift = (uint8_t)(64 - size_bits);
    op->sign_bit = type->shown.kind == SPUR_KIND_SIGNED ? UINT64_C(1) << (size_bits - 1) : 0;
    return op;
}

static void emit_load(struct compilation *c, const struct ctf_type *type, uint32_t place,
                      uint64_t offset_bits, struct bit_phase phase)
{
    emit_access(c, load_code(type, phase), type, place, offset_bits)->starts_byte =
        is_aligned(phase, 8);
}

static void fit_unit(struct compilation *c, const struct ctf_type *type)
{
    uint64_t unit = type->unit_bits;
    if (c->phase.modulus % unit == 0) {
        if (c->phase.residue % unit + type->shown.size_bits > unit)
            align_to(c, unit);
        return;
    }
    emit(c, OP_FIT_UNIT, type, NO_VALUE);
    pass_unknown_size(c, 1);
}

static void note_place(struct compilation *c, const struct ctf_type *type, uint64_t offset_bits)
{
    if (type->roles && c->request->takes_roles)
        emit(c, OP_NOTE_PLACE, type, NO_VALUE)->bits = offset_bits;
}

static void compile_fixed(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    if (type->unit_bits)
        fit_unit(c, type);
    struct bit_phase phase = c->phase;
    uint64_t offset = extend_run(c, type->shown.size_bits);
    if (c->request->checks_order)
        emit_access(c, OP_CHECK_ORDER, type, NO_VALUE, offset);
    if (place != NO_VALUE)
        emit_load(c, type, place, offset, phase);

    if (type->shown.size_bits > 64) {
        note_place(c, type, offset);
        return;
    }
    bool has_roles = type->roles && c->request->takes_roles;
    if (!has_roles && type->save_slot == CTF_NO_SLOT)
        return;
    bool simple = !has_roles && fits_one_word(type, phase) && type->shown.kind != SPUR_KIND_BOOL;
    enum opcode code = !simple ? OP_NOTE : type->big_endian ? OP_SAVE_BE : OP_SAVE_LE;
    struct op *op = emit_access(c, code, type, NO_VALUE, offset);
    op->slot = saved_slot(c, type);
    op->in_one_word = fits_one_word(type, phase);
}

static void compile_bytes(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    uint32_t slot = source_slot(c, type);
    bool starts_byte = is_aligned(c->phase, 8);
    if (slot != CTF_NO_SLOT) {
        struct op *op = emit(c, OP_DYNAMIC_BYTES, type, place);
        op->slot = slot;
        op->starts_byte = starts_byte;
        pass_unknown_size(c, 8);
        return;
    }
    uint64_t offset = extend_run(c, multiply_sizes(type->length, 8));
    bool is_utf8 = type->shown.kind == SPUR_KIND_STRING && type->encoding == ENCODING_UTF8;
    if (place != NO_VALUE) {
        struct op *op = emit(c,
                             !starts_byte ? OP_LOAD_ANY
                             : is_utf8    ? OP_LOAD_TEXT
                                          : OP_LOAD_BYTES,
                             type, place);
        op->bits = offset;
        op->count = (uint32_t)type->length;
    }
    if (!(type->roles & CTF_ROLE_BIT(CTF_ROLE_UUID)))
        note_place(c, type, offset);
    else if (c->request->takes_roles)
        emit(c, OP_NOTE_UUID, type, NO_VALUE)->bits = offset;
}

static void compile_type(struct compilation *c, const struct ctf_type *type, uint32_t place);

static void compile_members(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct ctf_type *member = type->members[i].type;
        compile_type(c, member, place == NO_VALUE || member->hidden ? NO_VALUE : place++);
    }
}

/* Makes a value of count items that lie in the frame, and returns the first one's place. */
static uint32_t emit_group(struct compilation *c, const struct ctf_type *type, uint32_t place,
                           uint32_t count)
{
    if (place == NO_VALUE)
        return NO_VALUE;
    uint32_t first = take_places(c, count);
    struct op *op = emit(c, OP_GROUP, type, place);
    op->count = count;
    op->jump = first;
    return first;
}

static void compile_element_loop(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    size_t loop = op_count(c);
    emit(c, OP_ARRAY, type, place)->slot = source_slot(c, type);
    struct bit_phase before = c->phase;
    uint32_t frame_used = c->frame_used, frame_size = c->frame_size;

    pass_unknown_size(c, 1);
    c->frame_used = c->frame_size = 1;
    compile_type(c, type->members[0].type, place == NO_VALUE ? NO_VALUE : 0);
    emit(c, OP_END, NULL, NO_VALUE);
    op_at(c, loop)->jump = (uint32_t)(op_count(c) - loop);
    op_at(c, loop)->element_values = c->frame_size;

    c->frame_used = frame_used;
    c->frame_size = frame_size;
    c->phase = either_phase(before, c->phase);
    c->run = NO_RUN;
}

static void compile_array(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    const struct ctf_type *element = type->members[0].type;
    bool is_static = type->source_slot == CTF_NO_SLOT;
    /* The length gets a place that nothing shows, since gather.c takes lengths from the frame. */
    if (type->inline_length)
        compile_type(c, type->inline_length, place == NO_VALUE ? NO_VALUE : take_places(c, 1));
    if (is_static && type->length)
        align_to(c, element->align_bits);
    if (type->roles)
        note_place(c, type, extend_run(c, 0));
    struct extent one;
    bool is_regular = is_aligned(c->phase, element->align_bits) && measure_inert(c, element, &one);
    if (is_regular && is_static && place == NO_VALUE) {
        struct extent whole = repeat_extent(type, one);
        if (whole.values <= LIMIT_EVENT_VALUES) {
            extend_run(c, whole.bits);
            return;
        }
    }
    if (!is_regular || (place != NO_VALUE && element->layout != CTF_FIXED)) {
        compile_element_loop(c, type, place);
        return;
    }
    uint64_t stride_bits = align_up(one.bits, element->align_bits);
    struct op *op = emit(c, place == NO_VALUE ? OP_SKIP_ARRAY : OP_NUMBER_ARRAY, type, place);
    op->slot = source_slot(c, type);
    op->bits = one.bits;
    op->stride_bits = stride_bits;
    op->element_values = one.values;
    pass_unknown_size(c, stride_bits);
    if (place != NO_VALUE)
        emit_load(c, element, 0, 0, c->phase);
    pass_unknown_size(c, one.bits);
}

static void forget_slots_within(struct compilation *c, const struct ctf_type *type)
{
    if (type->save_slot != CTF_NO_SLOT)
        emit(c, OP_FORGET, type, NO_VALUE)->slot = saved_slot(c, type);
    for (uint32_t i = 0; i < type->member_count; i++)
        forget_slots_within(c, type->members[i].type);
}

static const struct labels *index_options(struct compilation *c, const struct ctf_type *type)
{
    struct label *items = ARENA_ARRAY(c->arena, struct label, type->member_count);
    for (uint32_t i = 0; items && i < type->member_count; i++)
        items[i] = (struct label){NULL, type->members[i].ranges, type->members[i].range_count};
    const struct labels *options =
        items ? labels_new(c->arena, items, type->member_count, type->source_signed) : NULL;
    c->failed |= !options;
    return options;
}

static void compile_choice(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    forget_slots_within(c, type);
    uint32_t option_place = emit_group(c, type, place, 1);
    const struct labels *options = index_options(c, type);
    struct op *choose = emit(c, OP_CHOOSE, type, NO_VALUE);
    choose->slot = source_slot(c, type);
    choose->options = options;

    uint32_t branch_count = type->member_count + (type->layout == CTF_OPTIONAL);
    size_t table = op_count(c);
    for (uint32_t i = 0; i < branch_count; i++)
        emit(c, OP_JUMP, NULL, NO_VALUE);
    struct bit_phase before = c->phase, after = before;
    uint32_t frame_used = c->frame_used;
    for (uint32_t i = 0; i < branch_count; i++) {
        op_at(c, table + i)->jump = (uint32_t)(op_count(c) - (table + i));
        c->run = NO_RUN;
        c->phase = before;
        c->frame_used = frame_used;
        if (i < type->member_count)
            compile_type(c, type->members[i].type, option_place);
        else if (place != NO_VALUE)
            emit(c, OP_ABSENT, type, place)->kind = SPUR_KIND_NULL;
        after = i ? either_phase(after, c->phase) : c->phase;
        emit(c, OP_JUMP, NULL, NO_VALUE);
    }
    /* Each branch ends just before the next one starts. */
    for (uint32_t i = 1; i <= branch_count && !c->failed; i++) {
        size_t exit = (i < branch_count ? table + i + op_at(c, table + i)->jump : op_count(c)) - 1;
        op_at(c, exit)->jump = (uint32_t)(op_count(c) - exit);
    }
    c->run = NO_RUN;
    c->phase = after;
    c->frame_used = c->frame_size;
}

static void compile_union(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    struct extent whole;
    if (place == NO_VALUE && measure_inert(c, type, &whole) && whole.values <= LIMIT_EVENT_VALUES) {
        extend_run(c, whole.bits);
        return;
    }
    place = emit_group(c, type, place, type->shown.member_count);
    size_t start = op_count(c);
    emit(c, OP_UNION, type, NO_VALUE);
    struct bit_phase before = c->phase, best = {0, 0};
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct ctf_type *view = type->members[i].type;
        size_t link = op_count(c);
        emit(c, OP_JUMP, NULL, NO_VALUE);
        c->run = NO_RUN;
        c->phase = before;
        compile_type(c, view, place == NO_VALUE || view->hidden ? NO_VALUE : place++);
        emit(c, OP_END, NULL, NO_VALUE);
        op_at(c, link)->jump = (uint32_t)(op_count(c) - link);
        /* All views end together, so what is known of one holds for all. */
        if (c->phase.modulus > best.modulus)
            best = c->phase;
    }
    op_at(c, start)->jump = (uint32_t)(op_count(c) - start);
    c->run = NO_RUN;
    c->phase = best.modulus ? best : before;
}

static void compile_type(struct compilation *c, const struct ctf_type *type, uint32_t place)
{
    align_to(c, type->align_bits);
    switch ((enum ctf_layout)type->layout) {
    case CTF_FIXED:
        compile_fixed(c, type, place);
        break;
    case CTF_VARIABLE_LENGTH:
        emit(c, OP_VARIABLE_LENGTH, type, place)->slot = saved_slot(c, type);
        pass_unknown_size(c, 8);
        break;
    case CTF_TERMINATED:
        emit(c,
             type->encoding != ENCODING_UTF8 ? OP_WIDE_STRING
             : place == NO_VALUE             ? OP_SKIP_STRING
                                             : OP_LOAD_STRING,
             type, place);
        pass_unknown_size(c, 8);
        break;
    case CTF_BYTES:
        compile_bytes(c, type, place);
        break;
    case CTF_STRUCT:
        compile_members(c, type, emit_group(c, type, place, type->shown.member_count));
        break;
    case CTF_ARRAY:
        compile_array(c, type, place);
        break;
    case CTF_VARIANT:
    case CTF_OPTIONAL:
        compile_choice(c, type, place);
        break;
    case CTF_UNION:
        compile_union(c, type, place);
        break;
    case CTF_NULL:
        if (place != NO_VALUE)
            emit(c, OP_ABSENT, type, place);
        break;
    case CTF_UNKNOWN:
        emit(c, OP_UNKNOWN, type, NO_VALUE);
        c->run = NO_RUN;
        break;
    }
}

bool plan_compile(struct plan_compiler *compiler, const struct plan_request *request,
                  struct arena *arena, struct plan *plan)
{
    struct compilation c = {
        .compiler = compiler, .request = request, .arena = arena, .phase = {1, 0}, .run = NO_RUN};
    compiler->ops.count = 0;
    uint32_t places[CTF_SCOPE_COUNT];
    for (c.scope = request->first; c.scope <= request->last; c.scope++) {
        const struct ctf_type *root = request->scopes[c.scope]->root;
        bool kept = root && c.scope >= request->first_kept;
        places[c.scope] = kept ? take_places(&c, root->shown.member_count) : NO_VALUE;
    }
    for (c.scope = request->first; c.scope <= request->last; c.scope++) {
        const struct ctf_type *root = request->scopes[c.scope]->root;
        if (root) {
            align_to(&c, root->align_bits);
            compile_members(&c, root, places[c.scope]);
        }
    }
    emit(&c, OP_END, NULL, NO_VALUE);
    if (c.failed)
        return false;
    *plan = (struct plan){
        .ops = arena_copy(arena, compiler->ops.items, op_count(&c) * sizeof(struct op)),
        .frame_size = c.frame_size,
        .sources = c.sources,
    };
    return plan->ops != NULL;
}

unsigned plan_partial_byte_orders(const struct ctf_type *type)
{
    if (!type)
        return 0;
    unsigned orders = 0;
    if (type->layout == CTF_FIXED && (type->align_bits < 8 || type->shown.size_bits % 8))
        orders = 1u << type->big_endian;
    for (uint32_t i = 0; i < type->member_count; i++)
        orders |= plan_partial_byte_orders(type->members[i].type);
    return orders;
}
