/* The input is an events.pb, which ends with a copy of its manifest. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    put_file("events.pb", data, size);
    read_set();
    return 0;
}
