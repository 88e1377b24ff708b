noinst_LTLIBRARIES += libxml.la
libxml_la_SOURCES = xml/config_file.c xml/config_file.h xml/extrae.c xml/extrae.h \
    xml/vocabulary.c xml/vocabulary.h xml/writer.c
libxml_la_CPPFLAGS = $(AM_CPPFLAGS) $(XML_CFLAGS)
libxml_la_LIBADD = $(XML_LIBS)

module_LTLIBRARIES += config.la
config_la_SOURCES =
config_la_LIBADD = libxml.la libcore.la
config_la_LDFLAGS = $(MODULE_LDFLAGS)
