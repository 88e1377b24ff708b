#include "unwind/cfi.h"

#include "base/bytes.h"

#include <string.h>

#if defined(__x86_64__)
enum { FP = 6, SP = 7 };
#else
enum { FP = 29, SP = 31 };
#endif

/* DWARF's numbers, without their prefixes DW_EH_PE_, DW_OP_ and DW_CFA_. */
enum { ULEB128 = 1, DATA2, DATA4, DATA8, SIGNED = 8, PCREL = 0x10, DATAREL = 0x30 };
enum { OP_DEREF = 6, OP_BREG0 = 0x70, OP_BREG_PC = 0x80 };
enum {
    NOP,
    ADVANCE_LOC1 = 2,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE,
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

struct program {
    uint64_t code_factor, return_register;
    int64_t data_factor;
    uint8_t address_encoding;
    bool has_augmentation, is_signal_frame;
    uintptr_t location;
    struct frame_rule rule, initial, remembered[8];
    size_t depth;
};

static uint64_t take_fixed(struct cursor *in, size_t size)
{
    uint64_t value = 0;
    cursor_copy(in, &value, size);
    return value;
}

static int64_t extend_sign(uint64_t value, unsigned bits)
{
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

static int64_t take_sleb(struct cursor *in)
{
    const uint8_t *start = in->at;
    uint64_t value = cursor_number(in);
    return extend_sign(value, 7 * (unsigned)(in->at - start));
}

static uintptr_t take_address(struct cursor *in, uint8_t encoding)
{
    uintptr_t base = (encoding & 0x70) == PCREL ? (uintptr_t)in->at : 0;
    unsigned format = encoding & 7, size = format == DATA2 ? 2 : format == DATA4 ? 4 : 8;
    if (format == ULEB128)
        return base + (encoding & SIGNED ? (uint64_t)take_sleb(in) : cursor_number(in));
    uint64_t value = take_fixed(in, size);
    return base + (encoding & SIGNED ? (uint64_t)extend_sign(value, 8 * size) : value);
}

static struct cursor entry_at(const uint8_t *entry)
{
    uint32_t length;
    if (!entry)
        return (struct cursor){0};
    memcpy(&length, entry, sizeof length);
    return cursor_over(entry + sizeof length, length == UINT32_MAX ? 0 : length);
}

/* The description of the last function that starts at or before the address, or NULL. */
static const uint8_t *search(const uint8_t *table, uintptr_t address)
{
    struct cursor in = cursor_over(table + 4, 2 * sizeof(uint64_t));
    if (table[0] != 1 || table[3] != (DATAREL | SIGNED | DATA4))
        return NULL;
    take_address(&in, table[1]);
    size_t low = 0, high = take_address(&in, table[2]);
    const int32_t(*rows)[2] = (const void *)in.at;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)table + (uintptr_t)(intptr_t)rows[middle][0] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? table + rows[low - 1][1] : NULL;
}

static void save(struct program *program, uint64_t reg, enum saved_rule where, int64_t offset)
{
    struct frame_rule *rule = &program->rule;
    if (reg == FP) {
        rule->fp = where;
        rule->fp_offset = (int32_t)offset;
    } else if (reg == program->return_register) {
        rule->return_address = where;
        rule->return_offset = (int32_t)offset;
    }
}

static void restore(struct program *program, uint64_t reg)
{
    const struct frame_rule *initial = &program->initial;
    save(program, reg, reg == FP ? initial->fp : initial->return_address,
         reg == FP ? initial->fp_offset : initial->return_offset);
}

static enum cfa_rule cfa_from(uint64_t reg)
{
    return reg == SP ? CFA_FROM_SP : reg == FP ? CFA_FROM_FP : CFA_UNKNOWN;
}

/* Only the expressions that compilers and linkers write. */
static void define_cfa_by(struct frame_rule *rule, struct cursor expression)
{
    uint64_t first = take_fixed(&expression, 1);
    rule->cfa_offset = (int32_t)take_sleb(&expression);
    uint64_t second = take_fixed(&expression, 1);
    bool is_saved = first == OP_BREG0 + FP && second == OP_DEREF && !cursor_has_more(&expression);
    rule->cfa = is_saved                                         ? CFA_SAVED_NEAR_FP
                : first == OP_BREG0 + SP && second == OP_BREG_PC ? CFA_IN_PLT
                                                                 : CFA_UNKNOWN;
}

static void save_by(struct program *program, uint64_t reg, struct cursor expression)
{
    bool is_near_fp = take_fixed(&expression, 1) == OP_BREG0 + FP;
    int64_t offset = take_sleb(&expression);
    save(program, reg, is_near_fp && !cursor_has_more(&expression) ? SAVED_NEAR_FP : SAVED_NOWHERE,
         offset);
}

static void run_on_register(struct program *program, uint8_t code, uint64_t reg, struct cursor *in)
{
    if (code == OFFSET_EXTENDED || code == OFFSET_EXTENDED_SF) {
        int64_t offset = code == OFFSET_EXTENDED ? cursor_count(in) : take_sleb(in);
        save(program, reg, SAVED_NEAR_CFA, offset * program->data_factor);
    } else if (code == RESTORE_EXTENDED) {
        restore(program, reg);
    } else if (code == EXPRESSION) {
        save_by(program, reg, cursor_take(in, cursor_number(in)));
    } else {
        if (code == VAL_EXPRESSION)
            cursor_take(in, cursor_number(in));
        else if (code == REGISTER || code == VAL_OFFSET || code == VAL_OFFSET_SF)
            cursor_number(in);
        else if (code != UNDEFINED && code != SAME_VALUE)
            cursor_reject(in);
        save(program, reg, code == SAME_VALUE ? SAVED_IN_PLACE : SAVED_NOWHERE, 0);
    }
}

static void run_instruction(struct program *program, uint8_t code, struct cursor *in)
{
    struct frame_rule *rule = &program->rule;
    if (code >= OFFSET) {
        run_on_register(program, code >= RESTORE ? RESTORE_EXTENDED : OFFSET_EXTENDED, code & 0x3f,
                        in);
    } else if (code >= ADVANCE_LOC) {
        program->location += (code & 0x3f) * program->code_factor;
    } else if (code >= ADVANCE_LOC1 && code <= ADVANCE_LOC4) {
        program->location += take_fixed(in, 1U << (code - ADVANCE_LOC1)) * program->code_factor;
    } else if (code == REMEMBER_STATE && program->depth < COUNT_OF(program->remembered)) {
        program->remembered[program->depth++] = *rule;
    } else if (code == RESTORE_STATE && program->depth) {
        *rule = program->remembered[--program->depth];
    } else if (code == DEF_CFA_EXPRESSION) {
        define_cfa_by(rule, cursor_take(in, cursor_number(in)));
    } else if (code >= DEF_CFA && code <= DEF_CFA_OFFSET) {
        rule->cfa = code == DEF_CFA_OFFSET ? rule->cfa : cfa_from(cursor_number(in));
        rule->cfa_offset = code == DEF_CFA_REGISTER ? rule->cfa_offset : (int32_t)cursor_number(in);
    } else if (code == DEF_CFA_SF || code == DEF_CFA_OFFSET_SF) {
        rule->cfa = code == DEF_CFA_SF ? cfa_from(cursor_number(in)) : rule->cfa;
        rule->cfa_offset = (int32_t)(take_sleb(in) * program->data_factor);
    } else if (code == GNU_ARGS_SIZE) {
        cursor_number(in);
    } else if (code != NOP && code != NEGATE_RA_STATE) {
        run_on_register(program, code, cursor_number(in), in);
    }
}

static bool run(struct program *program, struct cursor in, uintptr_t address)
{
    while (cursor_has_more(&in) && program->location <= address)
        run_instruction(program, (uint8_t)take_fixed(&in, 1), &in);
    return !in.bad;
}

/* The part that a module's functions share. */
static bool start_program(struct program *program, struct cursor in)
{
    take_fixed(&in, sizeof(uint32_t));
    uint64_t version = take_fixed(&in, 1);
    const char *letters = (const char *)in.at;
    if (in.bad || version > 3 || (*letters && *letters != 'z'))
        return false;
    cursor_take(&in, strlen(letters) + 1);
    program->code_factor = cursor_number(&in);
    program->data_factor = take_sleb(&in);
    program->return_register = version == 1 ? take_fixed(&in, 1) : cursor_number(&in);
    program->has_augmentation = *letters;
    struct cursor data = cursor_take(&in, *letters ? cursor_number(&in) : 0);
    for (; *letters; letters++) {
        uint8_t encoding = strchr("RPL", *letters) ? (uint8_t)take_fixed(&data, 1) : 0;
        if (*letters == 'P')
            take_address(&data, encoding);
        program->address_encoding = *letters == 'R' ? encoding : program->address_encoding;
        program->is_signal_frame |= *letters == 'S';
    }
    program->rule.fp = program->rule.return_address = SAVED_IN_PLACE;
    bool is_valid = run(program, in, UINTPTR_MAX);
    program->initial = program->rule;
    return is_valid;
}

/* Leaves the program at the start of the function that has the address. */
static bool enter_function(struct program *program, struct cursor *in, const uint8_t *table,
                           uintptr_t address)
{
    const uint8_t *entry = search(table, address);
    *in = entry ? entry_at(entry) : (struct cursor){0};
    uint64_t distance = take_fixed(in, sizeof(uint32_t));
    if (in->bad || !start_program(program, entry_at(entry + sizeof(uint32_t) - distance)))
        return false;
    program->location = take_address(in, program->address_encoding);
    return address - program->location < take_address(in, program->address_encoding & 0x0f);
}

uintptr_t cfi_find_function(const uint8_t *table, uintptr_t address)
{
    struct program program = {0};
    struct cursor in;
    return enter_function(&program, &in, table, address) ? program.location : 0;
}

struct frame_rule cfi_find_rule(const uint8_t *table, uintptr_t address)
{
    struct program program = {0};
    struct cursor in;
    if (!enter_function(&program, &in, table, address))
        return (struct frame_rule){0};
    if (program.is_signal_frame)
        return (struct frame_rule){.cfa = CFA_IN_SIGNAL_CONTEXT};
    if (program.has_augmentation)
        cursor_take(&in, cursor_number(&in));
    return run(&program, in, address) ? program.rule : (struct frame_rule){0};
}
