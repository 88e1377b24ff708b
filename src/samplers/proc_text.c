#include "samplers/proc_text.h"

#include "base/text.h"

#include <string.h>

enum { SECTOR_BYTES = 512 };

int proc_parse_numbers(const char *text, uint64_t *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        text += strspn(text, " \t");
        if (*text < '0' || *text > '9')
            return i;
        for (numbers[i] = 0; *text >= '0' && *text <= '9'; text++)
            numbers[i] = numbers[i] * 10 + (uint64_t)(*text - '0');
    }
    return count;
}

bool proc_parse_cpu_times(const char *text, struct cpu_times *times)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, FIELDS };
    uint64_t field[FIELDS] = {0};
    if (!text_starts_with(text, "cpu ") || proc_parse_numbers(text + 4, field, FIELDS) <= IDLE)
        return false;
    times->busy = field[USER] + field[NICE] + field[SYSTEM] + field[IRQ] + field[SOFTIRQ];
    times->idle = field[IDLE] + field[IOWAIT];
    return true;
}

static const char *next_line(const char *text)
{
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

bool proc_parse_bytes(const char *text, const char *key, uint64_t *bytes)
{
    size_t length = strlen(key);
    for (; *text; text = next_line(text)) {
        if (text_starts_with(text, key) && text[length] == ':' &&
            proc_parse_numbers(text + length + 1, bytes, 1) == 1) {
            *bytes *= 1024;
            return true;
        }
    }
    return false;
}

bool proc_parse_next_disk(const char **text, struct disk_counts *counts)
{
    enum { READS, SECTORS_READ = 2, WRITES = 4, SECTORS_WRITTEN = 6, BUSY_MS = 9, FIELDS };
    while (**text) {
        const char *name = *text + strspn(*text, " 0123456789"); /* past the device's numbers */
        size_t length = strcspn(name, " \n");
        uint64_t field[FIELDS];
        *text = next_line(*text);
        if (length >= sizeof counts->name ||
            proc_parse_numbers(name + length, field, FIELDS) < FIELDS)
            continue;
        *counts = (struct disk_counts){.reads = field[READS],
                                       .writes = field[WRITES],
                                       .bytes_read = field[SECTORS_READ] * SECTOR_BYTES,
                                       .bytes_written = field[SECTORS_WRITTEN] * SECTOR_BYTES,
                                       .busy_ms = field[BUSY_MS]};
        memcpy(counts->name, name, length);
        return true;
    }
    return false;
}
