/* Two ranks, unless a test says otherwise. */
#include "scenario.h"

#include <errno.h>
#include <setjmp.h>

static int data[64];

static void poll_for_a_while(void)
{
    MPI_Request request;
    int found = 0, index, tests = 0;
    if (rank == 1) {
        MPI_Barrier(WORLD);
        MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
        return;
    }
    MPI_Irecv(data, 1, MPI_INT, 1, 0, WORLD, &request);
    for (int i = 0; i < 50; i++) {
        MPI_Testany(1, &request, &index, &found, MPI_STATUS_IGNORE); /* @slow_polls */
        usleep(2000);
    }
    for (int i = 0; i < 100000; i++) {
        MPI_Iprobe(1, 5, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Testall(1, &request, &found, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(WORLD);
    for (; !found; tests++)
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    printf("%d\n", tests);
}

static void poll_in_patterns(void)
{
    int found;
    for (int i = 0; i < 1000; i++) {
        for (int tag = 0; tag < 2; tag++)
            MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
        for (int tag = 0; tag < 2; tag++)
            MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < 1000; i++)
        for (int tag = 0; tag < 26; tag++)
            MPI_Iprobe(0, tag, WORLD, &found, MPI_STATUS_IGNORE);
}

static void restart_a_buffered_send(void)
{
    static char attached[1 << 20], message[100000];
    MPI_Request request;
    if (rank == 0) {
        MPI_Buffer_attach(attached, sizeof attached);
        MPI_Bsend_init(message, sizeof message, MPI_BYTE, 1, 0, WORLD, &request);
        for (int i = 0; i < 5; i++) {
            MPI_Start(&request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 1 && i < 5; i++)
        MPI_Recv(message, sizeof message, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void look_then_free(void)
{
    MPI_Request request;
    MPI_Irecv(data, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Send(data + 8, 3, MPI_INT, 1 - rank, 6, WORLD);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

/* Every element lies at the same address, so the sender needs little memory. */
static void send_a_giant(void)
{
    enum { MEBIBYTE = 1 << 20, COUNT = 2049 };
    MPI_Datatype block, overlapping;
    MPI_Type_contiguous(MEBIBYTE, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, 0, &overlapping);
    MPI_Type_commit(&block);
    MPI_Type_commit(&overlapping);
    char *buffer = calloc(rank == 0 ? 1 : COUNT, MEBIBYTE);
    if (rank == 0)
        MPI_Send(buffer, COUNT, overlapping, 1, 0, WORLD);
    else
        MPI_Recv(buffer, COUNT, block, 0, 0, WORLD, MPI_STATUS_IGNORE);
    free(buffer);
}

static void restart_requests(void)
{
    MPI_Request requests[2];
    MPI_Send_init(data, 3, MPI_INT, 1 - rank, 4, WORLD, &requests[0]);
    MPI_Recv_init(data + 8, 8, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* they are inactive now */
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void odd_messages(void)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Barrier(WORLD);
        MPI_Rsend(data, 1, MPI_INT, 1, 1, WORLD);
        MPI_Ssend(NULL, 0, MPI_INT, 1, 1, WORLD);
    } else {
        MPI_Irecv(data, 1, MPI_INT, 0, 1, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Barrier(WORLD);
        MPI_Recv(data + 1, 8, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Sendrecv_replace(data, 2, MPI_INT, 0, 2, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Send(data, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(data, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
}

static void wait_for_thousands(void)
{
    enum { COUNT = 20000 };
    static MPI_Request requests[2 * COUNT];
    static int in[COUNT];
    for (int i = 0; i < COUNT; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, 1 - rank, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT; i++)
        MPI_Isend(data, 1, MPI_INT, 1 - rank, i, WORLD, &requests[COUNT + i]);
    MPI_Waitall(2 * COUNT, requests, MPI_STATUSES_IGNORE);
}

static jmp_buf escape;
static int handled;

static void on_error(MPI_Comm *comm, int *code, ...)
{
    int class;
    (void)comm;
    MPI_Error_class(*code, &class); /* @in_handler */
    if (++handled == 2)
        longjmp(escape, 1);
}

static void show(const char *what, int result)
{
    int class;
    MPI_Error_class(result, &class);
    if (rank == 1)
        printf("%s: class %d, %d handled\n", what, class, handled);
}

static void make_errors(void)
{
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    show("rank", MPI_Send(data, 1, MPI_INT, 99, 0, WORLD));
    show("type", MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    show("comm", MPI_Barrier(MPI_COMM_NULL));
    show("count", MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE));
    show("root", MPI_Bcast(data, 1, MPI_INT, -77, WORLD));
    for (int i = 0; rank == 0 && i < 3; i++)
        MPI_Send(data, i == 2 ? 1 : 8, MPI_INT, 1, 0, WORLD);
    if (rank == 1) {
        show("truncated", MPI_Recv(data, 2, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
        MPI_Irecv(data, 2, MPI_INT, 0, 0, WORLD, &request);
        show("truncated later", MPI_Waitall(1, &request, &(MPI_Status){0}));
        show("whole", MPI_Recv(data, 2, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    }
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    show("handler", MPI_Send(data, 1, MPI_INT, 0, -5, WORLD));
    if (!setjmp(escape))
        MPI_Send(data, -1, MPI_INT, 0, 0, WORLD); /* @left */
    MPI_Barrier(WORLD);
}

/* Often enough to cross many flushes. */
static void keep_errno(void)
{
    for (int i = 0; i < 100000; i++) {
        errno = EDOM;
        MPI_Comm_rank(WORLD, &rank);
        CHECK(errno == EDOM);
    }
}

static void pause_one_rank(void)
{
    for (int i = 1; i <= 6; i++) {
        if (rank == 0 && (i == 3 || i == 5))
            MPI_Pcontrol(i == 5);
        if (rank == 0)
            MPI_Send(data, i, MPI_INT, 1, 0, WORLD);
        else
            MPI_Recv(data, 8, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
}

static int on_attribute_deleted(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    int result =
        MPI_Sendrecv_replace(data, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    puts("sent");
    return result;
}

static void send_while_finalizing(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_attribute_deleted, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
#ifdef MPICH /* Open MPI leaves these alone */
    MPI_Comm_set_attr(WORLD, key, NULL);
#endif
}

/* One rank spawns one more of this program. */
static void spawn(void)
{
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(argument, (char *[]){"spawn", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &other,
                       MPI_ERRCODES_IGNORE);
        MPI_Send(data, 1, MPI_INT, 0, 0, other);
    } else {
        MPI_Recv(data, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(poll_for_a_while),
        SCENARIO(send_a_giant),
        SCENARIO(poll_in_patterns),
        SCENARIO(restart_a_buffered_send),
        SCENARIO(look_then_free),
        SCENARIO(restart_requests),
        SCENARIO(odd_messages),
        SCENARIO(wait_for_thousands),
        SCENARIO(make_errors),
        SCENARIO(keep_errno),
        SCENARIO(pause_one_rank),
        SCENARIO(send_while_finalizing),
        SCENARIO(spawn),
        {0},
    };
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
