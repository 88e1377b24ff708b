#include "mpi-wrappers/backend/objects.h"

#include "base/map.h"

/* Above the id, in the tables' values. */
#define UNDESCRIBED (UINT64_C(1) << 32)
#define SPANS_JOB (UINT64_C(1) << 33)

enum { MEMBERS_AT_ONCE = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map tables[OBJECT_FILE + 1];
static _Atomic uint32_t last_id;
static MPI_Group world_group;
static int world_size;

void objects_use_world_group(MPI_Group group)
{
    world_group = group;
    PMPI_Group_size(group, &world_size);
}

static uint64_t find(enum spool_object_kind kind, uint64_t handle)
{
    pthread_mutex_lock(&lock);
    uint64_t value = map_get(&tables[kind], handle);
    pthread_mutex_unlock(&lock);
    return value;
}

static void remember(enum spool_object_kind kind, uint64_t handle, uint64_t value)
{
    pthread_mutex_lock(&lock);
    bool replaces = map_get(&tables[kind], handle);
    bool stored = map_put(&tables[kind], handle, value);
    pthread_mutex_unlock(&lock);
    if (replaces)
        runtime_forget_signatures();
    if (!stored)
        runtime_warn_of_loss("memory ran out, so a communicator, window or file lost its name");
}

static void define(uint32_t id, enum spool_object_kind kind, enum spool_origin origin,
                   uint32_t parent, uint64_t salt)
{
    runtime_define(SPOOL_OBJECT,
                   SPOOL_FIELDS(FIELD_NUMBER(id), FIELD_NUMBER(kind), FIELD_NUMBER(origin),
                                FIELD_NUMBER(parent), FIELD_NUMBER(salt)));
}

static void define_name(uint32_t id, const char *name)
{
    runtime_define(SPOOL_NAME, SPOOL_FIELDS(FIELD_NUMBER(id), FIELD_TEXT(name)));
}

/* Gathers ranks into runs of even stride, which is how most groups are made. */
struct member_writer {
    uint32_t id;
    bool remote;
    int first, stride, count;
};

static void end_run(struct member_writer *writer)
{
    if (writer->count)
        runtime_define(SPOOL_MEMBERS,
                       SPOOL_FIELDS(FIELD_NUMBER(writer->id), FIELD_NUMBER(writer->remote),
                                    FIELD_SIGNED(writer->first), FIELD_SIGNED(writer->stride),
                                    FIELD_NUMBER(writer->count)));
    writer->count = writer->stride = 0;
}

static void add_member(struct member_writer *writer, int rank)
{
    if (writer->count == 1 && rank >= 0 && writer->first >= 0)
        writer->stride = rank - writer->first;
    if ((rank < 0) != (writer->first < 0) || rank != writer->first + writer->stride * writer->count)
        end_run(writer);
    if (writer->count++ == 0)
        writer->first = rank;
}

static void define_members(uint32_t id, bool remote, MPI_Group group)
{
    struct member_writer writer = {.id = id, .remote = remote};
    int size = 0, places[MEMBERS_AT_ONCE], ranks[MEMBERS_AT_ONCE];
    PMPI_Group_size(group, &size);
    for (int start = 0; start < size; start += MEMBERS_AT_ONCE) {
        int count = MIN(size - start, MEMBERS_AT_ONCE);
        for (int i = 0; i < count; i++) {
            places[i] = start + i;
            ranks[i] = MPI_UNDEFINED;
        }
        if (world_size)
            PMPI_Group_translate_ranks(group, count, places, world_group, ranks);
        for (int i = 0; i < count; i++)
            add_member(&writer, ranks[i] == MPI_UNDEFINED ? -1 : ranks[i]);
    }
    end_run(&writer);
    PMPI_Group_free(&group);
}

/* Returns SPANS_JOB or 0. */
static uint64_t define_comm(uint32_t id, MPI_Comm comm, uint32_t parent, uint64_t salt)
{
    MPI_Group group;
    int inter = 0, size = 0;
    define(id, OBJECT_COMMUNICATOR, comm == MPI_COMM_SELF ? ORIGIN_SELF : ORIGIN_MEMBERS, parent,
           salt);
    if (PMPI_Comm_group(comm, &group) == MPI_SUCCESS)
        define_members(id, false, group);
    PMPI_Comm_test_inter(comm, &inter);
    if (inter && PMPI_Comm_remote_group(comm, &group) == MPI_SUCCESS)
        define_members(id, true, group);
    PMPI_Comm_size(comm, &size);
    return !inter && size == world_size ? SPANS_JOB : 0;
}

void objects_define_world(int ranks)
{
    struct member_writer writer = {.id = ++last_id, .stride = 1, .count = ranks};
    define(writer.id, OBJECT_COMMUNICATOR, ORIGIN_WORLD, 0, 0);
    end_run(&writer);
    remember(OBJECT_COMMUNICATOR, HANDLE(MPI_COMM_WORLD), writer.id | SPANS_JOB);
}

bool comm_spans_job(uint64_t handle)
{
    return find(OBJECT_COMMUNICATOR, handle) & SPANS_JOB;
}

uint32_t comm_identify(uint64_t handle, bool *described)
{
    if (handle == HANDLE(MPI_COMM_NULL))
        return 0;
    pthread_mutex_lock(&lock);
    uint64_t value = map_get(&tables[OBJECT_COMMUNICATOR], handle);
    if (!value) {
        value = ++last_id | UNDESCRIBED;
        map_put(&tables[OBJECT_COMMUNICATOR], handle, value);
    }
    pthread_mutex_unlock(&lock);
    *described = !(value & UNDESCRIBED);
    return (uint32_t)value;
}

uint32_t win_identify(uint64_t handle, bool *described)
{
    *described = true;
    return (uint32_t)find(OBJECT_WINDOW, handle);
}

uint32_t file_identify(uint64_t handle, bool *described)
{
    *described = true;
    return (uint32_t)find(OBJECT_FILE, handle);
}

void comm_describe(MPI_Comm comm)
{
    struct quiet quiet = quiet_begin();
    pthread_mutex_lock(&lock);
    uint64_t value = map_get(&tables[OBJECT_COMMUNICATOR], HANDLE(comm));
    if (value & UNDESCRIBED)
        map_put(&tables[OBJECT_COMMUNICATOR], HANDLE(comm), (uint32_t)value);
    pthread_mutex_unlock(&lock);
    if (value & UNDESCRIBED)
        define_comm((uint32_t)value, comm, 0, 0);
    quiet_end(quiet);
}

static uint32_t comm_id(MPI_Comm comm)
{
    return (uint32_t)find(OBJECT_COMMUNICATOR, HANDLE(comm));
}

void comm_derived(const struct call *call, MPI_Comm made, MPI_Comm parent, uint64_t salt)
{
    if (made == MPI_COMM_NULL)
        return;
    struct quiet quiet = quiet_begin();
    uint32_t id = ++last_id;
    remember(OBJECT_COMMUNICATOR, HANDLE(made), id | define_comm(id, made, comm_id(parent), salt));
    call_add_created(call, id);
    quiet_end(quiet);
}

static void add_copy(const struct call *call, enum spool_object_kind kind, uint64_t handle,
                     MPI_Comm parent, const char *name)
{
    struct quiet quiet = quiet_begin();
    uint32_t id = ++last_id;
    define(id, kind, ORIGIN_COPY, comm_id(parent), 0);
    if (name)
        define_name(id, name);
    remember(kind, handle, id | (comm_spans_job(HANDLE(parent)) ? SPANS_JOB : 0));
    call_add_created(call, id);
    quiet_end(quiet);
}

void comm_copied(const struct call *call, MPI_Comm made, MPI_Comm parent)
{
    add_copy(call, OBJECT_COMMUNICATOR, HANDLE(made), parent, NULL);
}

void window_created(const struct call *call, MPI_Win made, MPI_Comm comm)
{
    add_copy(call, OBJECT_WINDOW, HANDLE(made), comm, NULL);
}

void file_opened(const struct call *call, MPI_File made, MPI_Comm comm, const char *path)
{
    add_copy(call, OBJECT_FILE, HANDLE(made), comm, path);
}

void file_mentioned(const struct call *call, const char *path)
{
    struct quiet quiet = quiet_begin();
    uint32_t id = ++last_id;
    define(id, OBJECT_FILE, ORIGIN_ALONE, 0, 0);
    define_name(id, path);
    call_add_created(call, id);
    quiet_end(quiet);
}

void object_named(enum spool_object_kind kind, uint64_t handle, const char *name)
{
    struct quiet quiet = quiet_begin();
    define_name((uint32_t)find(kind, handle), name);
    quiet_end(quiet);
}

void object_forget(enum spool_object_kind kind, uint64_t handle, uint32_t id)
{
    pthread_mutex_lock(&lock);
    if ((uint32_t)map_get(&tables[kind], handle) == id)
        map_remove(&tables[kind], handle);
    pthread_mutex_unlock(&lock);
    runtime_forget_signatures();
}
