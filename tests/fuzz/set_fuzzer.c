/* The input is an events.pb with its manifest appended, where the reader finds it as a copy. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    put_file("events.pb", data, size);
    read_set();
    return 0;
}
