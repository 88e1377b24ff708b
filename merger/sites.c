#include "merger/sites.h"

#include "base/file.h"
#include "base/text.h"
#include "merger/earlier_sites.h"
#include "merger/paged_heap.h"
#include "merger/symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct site {
    uint64_t key, offset;
    const char *name;
    struct spool_module module;
};
typedef VEC(struct site) site_vec;

static void put_site(byte_vec *out, const struct site *site)
{
    bytes_put_number(out, site->key);
    bytes_put_number(out, site->offset);
    bytes_put_text(out, site->name);
    bytes_put_text(out, site->module.path);
    bytes_put_text(out, site->module.build_id);
    bytes_put_number(out, site->module.size);
    bytes_put_number(out, site->module.modified_ns);
}

static site_vec take_sites(const byte_vec *bytes)
{
    site_vec sites = {0};
    for (struct cursor in = cursor_over(bytes->items, bytes->count); cursor_has_more(&in);) {
        struct site site;
        site.key = cursor_number(&in);
        site.offset = cursor_number(&in);
        site.name = cursor_text(&in);
        site.module.path = (char *)cursor_text(&in);
        site.module.build_id = (char *)cursor_text(&in);
        site.module.size = cursor_number(&in);
        site.module.modified_ns = cursor_number(&in);
        VEC_PUSH(sites, site);
    }
    return sites;
}

int32_t sites_claim(struct merge *merge, uint64_t key, const struct spool_signature *signature)
{
    uint64_t known = map_get(&merge->site_places, key);
    if (known || !VEC_PUSH(merge->site_keys, key))
        return (int32_t)known - 1;
    struct site site = {key, signature->offset, signature->function->name, {"", "", 0, 0}};
    if (signature->module)
        site.module = *signature->module;
    map_put(&merge->site_places, key, merge->site_keys.count);
    put_site(&merge->site_claims, &site);
    return (int32_t)merge->site_keys.count - 1;
}

/* Claims come in the order of the ranks, so the lowest rank's path for a module is kept. */
static void drop_repeats(byte_vec *claims)
{
    site_vec sites = take_sites(claims);
    struct map seen = {0};
    byte_vec kept = {0};
    VEC_EACH (site, sites)
        if (map_count(&seen, site->key) == 0)
            put_site(&kept, site);
    map_free(&seen);
    VEC_FREE(sites);
    VEC_FREE(*claims);
    *claims = kept;
}

static int compare_modules(const struct spool_module *left, const struct spool_module *right)
{
    int order = strcmp(left->path, right->path);
    order = order ? order : strcmp(left->build_id, right->build_id);
    return order ? order : COMPARE(left->modified_ns, right->modified_ns);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *ours = left, *theirs = right;
    int order = compare_modules(&ours->module, &theirs->module);
    order = order ? order : COMPARE(ours->offset, theirs->offset);
    return order ? order : COMPARE(ours->key, theirs->key);
}

static Sysprof__Site record_of(struct source_place *place)
{
    Sysprof__Site record = SYSPROF__SITE__INIT;
    text_make_utf8(place->function);
    text_make_utf8(place->file);
    record.function = *place->function ? place->function : NULL;
    record.file = *place->file ? place->file : NULL;
    if (place->line)
        PROTO_SET(record, line, place->line);
    return record;
}

struct lookup {
    struct merge *merge;
    site_vec sites;
    struct earlier_sites earlier;
    struct debug_unpacker unpacker;
    struct symbols *symbols;      /* of the current module, or NULL */
    struct failure lacks_symbols; /* why, until that has been told */
    bool is_done;
};

static void describe_site(struct lookup *lookup, const struct site *site)
{
    struct symbols *symbols = lookup->symbols;
    struct source_place place = {0}, outer_places[MAX_INLINED];
    Sysprof__Site outer[MAX_INLINED], *outer_list[MAX_INLINED];
    char module[PATH_MAX];
    if (symbols)
        symbols_locate(symbols, site->offset, site->name, &place);
    text_format(module, sizeof module, "%s", site->module.path);
    if (!*place.function && *module)
        text_format(place.function, sizeof place.function, "%s+0x%" PRIx64, text_basename(module),
                    site->offset);
    text_make_utf8(module);

    Sysprof__Site record = record_of(&place);
    record.name = (char *)site->name;
    record.module = *module ? module : NULL;
    record.build_id = *site->module.build_id ? site->module.build_id : NULL;
    PROTO_SET(record, offset, site->offset);
    record.inlined_in = outer_list;
    for (size_t i = 0; symbols && !*site->name && i < MAX_INLINED &&
                       symbols_locate_caller(symbols, i, &outer_places[i]);
         i++) {
        outer[i] = record_of(&outer_places[i]);
        outer_list[record.n_inlined_in++] = &outer[i];
    }

    const Sysprof__Site *earlier =
        place.line ? NULL : earlier_sites_find(&lookup->earlier, &record);
    bool knew_more = earlier && (earlier->has_line || (!symbols && earlier->function));
    packet_put(&lookup->merge->site_packets, knew_more ? earlier : &record);
    if (failed(&lookup->lacks_symbols) && !(earlier && earlier->has_line)) {
        merge_warn(lookup->merge, WARN_NOTE, "calls from %s have no source lines: %s",
                   site->module.path, lookup->lacks_symbols.text);
        lookup->lacks_symbols = (struct failure){""};
    }
}

static void open_module(struct lookup *lookup, const struct spool_module *module)
{
    symbols_close(lookup->symbols);
    lookup->lacks_symbols = (struct failure){""};
    lookup->symbols = *module->path == '/'
                          ? symbols_open(module, &lookup->unpacker, &lookup->lacks_symbols)
                          : NULL;
}

static void *describe_sites(void *argument)
{
    struct lookup *lookup = argument;
    if (!symbols_enter_thread())
        return NULL;
    VEC_EACH (site, lookup->sites) {
        if (!merge_checkpoint(lookup->merge))
            break;
        lookup->merge->work_done++;
        if (site == lookup->sites.items || compare_modules(&site[-1].module, &site->module) != 0 ||
            symbols_have_grown(lookup->symbols))
            open_module(lookup, &site->module);
        describe_site(lookup, site);
    }
    symbols_close(lookup->symbols);
    if (lookup->unpacker.has_copy)
        close(lookup->unpacker.copy);
    paged_heap_leave_thread();
    lookup->is_done = true;
    return NULL;
}

/* libdw needs more stack than the application's thread may have, and can only give up, when memory
 * runs out, by ending its thread. */
static void describe_on_a_thread(struct lookup *lookup)
{
    enum { STACK_BYTES = 4 << 20 };
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, describe_sites, lookup);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!error)
        pthread_join(thread, NULL);
    if (!lookup->is_done)
        fail(&lookup->merge->team.failure, "cannot look up the call sites: %s",
             strerror(error ? error : ENOMEM));
}

void resolve_sites(struct merge *merge)
{
    byte_vec keys = {0};
    team_gather(&merge->team, &merge->site_claims, drop_repeats);
    const char *directory = merge->request->directory;
    bool has_set = merge->team.worker == 0 && file_exists(directory, SET_MANIFEST);
    struct lookup lookup = {.merge = merge,
                            .sites = take_sites(&merge->site_claims),
                            .earlier = {has_set ? directory : NULL, merge->job->id}};
    if (merge->request->unpacks_to_disk)
        lookup.unpacker.scratch_directory = merge->request->scratch_directory;
    VEC_SORT(lookup.sites, compare_sites);
    merge_begin_activity(merge, "finding source lines", lookup.sites.count);
    if (lookup.sites.count)
        describe_on_a_thread(&lookup);
    VEC_EACH (site, lookup.sites)
        bytes_put_number(&keys, site->key);
    VEC_FREE(lookup.sites);
    earlier_sites_free(&lookup.earlier);

    team_broadcast(&merge->team, &keys);
    for (struct cursor in = cursor_over(keys.items, keys.count); cursor_has_more(&in);)
        map_put(&merge->site_numbers, cursor_number(&in), merge->site_numbers.count + 1);
    VEC_FREE(keys);
}
