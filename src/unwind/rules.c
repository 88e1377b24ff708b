#include "unwind/rules.h"

#include "base/macros.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_MODULES = 2048, CACHE_BITS = 12 };

_Atomic uint32_t modules_unload_epoch = 1;

static struct {
    _Atomic uint32_t version; /* odd while it is rewritten */
    _Atomic uint32_t epoch, count;
    _Atomic unsigned long long changes;
    struct module {
        _Atomic uintptr_t start, size, table;
    } modules[MAX_MODULES];
} loaded;

/* Writers may race or be interrupted, so `check` ties an entry's words to each other. */
static struct entry {
    _Atomic uint64_t check, words[2];
} cache[1 << CACHE_BITS];

static int count_changes(struct dl_phdr_info *info, size_t size, void *changes)
{
    (void)size;
    *(unsigned long long *)changes = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static int add_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    uintptr_t start = UINTPTR_MAX, end = 0, table = 0;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t address = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            table = address;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            start = MIN(start, address);
            end = MAX(end, address + segment->p_memsz);
        }
    }
    if (table && end) {
        struct module *module = &loaded.modules[loaded.count++];
        module->start = start;
        module->size = end - start;
        module->table = table;
    }
    return loaded.count == MAX_MODULES;
}

void rules_update_modules(void)
{
    unsigned long long changes = 0;
    uint32_t epoch = modules_unload_epoch, version = loaded.version;
    dl_iterate_phdr(count_changes, &changes);
    if ((changes == loaded.changes && epoch == loaded.epoch) || version % 2 ||
        !atomic_compare_exchange_strong(&loaded.version, &version, version + 1))
        return;
    loaded.count = 0;
    dl_iterate_phdr(add_module, NULL);
    loaded.changes = changes;
    loaded.epoch = epoch;
    loaded.version++;
}

static const uint8_t *table_for(uintptr_t address)
{
    uint32_t version = loaded.version, count = loaded.count;
    uintptr_t table = 0;
    for (uint32_t i = 0; i < count && !table; i++)
        if (address - loaded.modules[i].start < loaded.modules[i].size)
            table = loaded.modules[i].table;
    bool is_current =
        version % 2 == 0 && version == loaded.version && loaded.epoch == modules_unload_epoch;
    return is_current ? (const uint8_t *)table : NULL;
}

uintptr_t rules_find_function(uintptr_t address)
{
    const uint8_t *table = table_for(address);
    return table ? cfi_find_function(table, address) : 0;
}

static uint64_t check_of(uint64_t key, const uint64_t words[2])
{
    return key ^ words[0] * 0x9e3779b97f4a7c15U ^ words[1] * 0xd6e8feb86659fd93U;
}

struct frame_rule rule_for(uintptr_t address, bool may_lock)
{
    struct frame_rule rule;
    uint64_t key = address ^ (uint64_t)modules_unload_epoch << 47;
    struct entry *entry = &cache[address * 0x9e3779b97f4a7c15U >> (64 - CACHE_BITS)];
    uint64_t words[2] = {entry->words[0], entry->words[1]};
    _Static_assert(sizeof rule == sizeof words, "it is cached as words");
    if (LIKELY(entry->check == check_of(key, words)))
        return *(struct frame_rule *)memcpy(&rule, words, sizeof rule);

    const uint8_t *table = table_for(address);
    if (!table && may_lock) {
        rules_update_modules();
        table = table_for(address);
    }
    if (!table)
        return (struct frame_rule){0};
    rule = cfi_find_rule(table, address);
    memcpy(words, &rule, sizeof rule);
    entry->words[0] = words[0];
    entry->words[1] = words[1];
    entry->check = check_of(key, words);
    return rule;
}
