/* Configuration files to settings, and back. */
#ifndef SYSPROF_XML_CONFIG_FILE_H
#define SYSPROF_XML_CONFIG_FILE_H

#include "base/macros.h"
#include "config/load.h"

#include <stdio.h>

settings_file_reader config_file_read EXPORTED(config_file_read);

/* XML that reads back to the same settings. */
void config_file_write(const struct settings *settings, FILE *out);

#endif
