/* A file's bytes as UTF-8, however an editor saved them. */
#ifndef SYSPROF_XML_DECODE_H
#define SYSPROF_XML_DECODE_H

#include "base/bytes.h"

/* Lines end in \n. False for a file that is not text. */
bool decode_text(struct cursor bytes, byte_vec *out);

#endif
