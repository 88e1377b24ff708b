/* The input is the files below, with SEPARATOR between them. */
#include "fuzz.h"

#include "base/intern.h"
#include "merger/offline.h"

#include <string.h>

#define SEPARATOR "<next file>"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"spool/job", "spool/rank-0.spool", "spool/rank-1.spool",
                                        "spool/rank-1.buffers"};
    file_make_directories("spool");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint8_t *end = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
        size_t length = end ? (size_t)(end - data) : size,
               taken = end ? length + strlen(SEPARATOR) : size;
        put_file(names[i], data, length);
        data += taken;
        size -= taken;
    }
    struct merge_result result;
    /* Whatever the spool holds, the merger must write a set that opens. */
    if (merge_offline(&(struct offline_request){.directory = ".", .workers = 1}, &result) &&
        !read_set())
        abort();
    intern_forget_all();
    return 0;
}
