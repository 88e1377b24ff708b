/* Prints what MPI_Waitall does without statuses when the second of three receives is truncated. */
#include "scenario.h"

enum { RECEIVES = 3 };

static void wait_for_a_truncated_receive(int is_persistent, int last_is_late)
{
    int data[RECEIVES][4] = {{0}};
    MPI_Request requests[RECEIVES];
    for (int i = 0; i < RECEIVES && rank == 0; i++) {
        (is_persistent ? MPI_Recv_init : MPI_Irecv)(data[i], 2, MPI_INT, 1, i, WORLD, &requests[i]);
        if (is_persistent)
            MPI_Start(&requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < RECEIVES - last_is_late && rank == 1; i++)
        MPI_Send(data[i], i == 1 ? 4 : 2, MPI_INT, 0, i, WORLD);
    MPI_Barrier(WORLD);
    if (rank == 1 && last_is_late) {
        usleep(200000);
        MPI_Send(data[2], 2, MPI_INT, 0, 2, WORLD);
    }
    if (rank == 0) {
        int class;
        MPI_Error_class(MPI_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE), &class);
        printf("persistent %d, late %d: error %d, ended", is_persistent, last_is_late, class);
        for (int i = 0; i < RECEIVES; i++) {
            printf(" %d", requests[i] == MPI_REQUEST_NULL);
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        }
        puts("");
    }
}

static void truncate_receives(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int is_persistent = 0; is_persistent < 2; is_persistent++)
        for (int last_is_late = 0; last_is_late < 2; last_is_late++)
            wait_for_a_truncated_receive(is_persistent, last_is_late);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(truncate_receives), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
