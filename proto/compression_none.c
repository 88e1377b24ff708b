/* For a build without libzstd. */
#include "proto/compression.h"

bool compression_is_built(void)
{
    return false;
}

struct compressor *compressor_new(void)
{
    return NULL;
}

void compressor_free(struct compressor *compressor)
{
    (void)compressor;
}

bool compressor_run(struct compressor *compressor, struct cursor packet, byte_vec *out)
{
    (void)compressor, (void)packet, (void)out;
    return false;
}

bool decompress(struct cursor frame, size_t most_bytes, byte_vec *out)
{
    (void)frame, (void)most_bytes, (void)out;
    return false;
}
