#include "export/export.h"

void export_otf2(struct export *export)
{
    fail(&export->failure,
         "this sysprof was built without OTF2 3 (Debian: libopen-trace-format2-dev)");
}
