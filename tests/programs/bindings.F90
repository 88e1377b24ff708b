! The same program through mpif.h, "use mpi" and "use mpi_f08", for BINDING 1, 2 and 3.
#if BINDING == 3
#define HANDLE(kind) type(kind)
#define STATUS_TYPE type(MPI_Status)
#else
#define HANDLE(kind) integer
#define STATUS_TYPE integer, dimension(MPI_STATUS_SIZE)
#endif

program bindings
#if BINDING == 3
  use mpi_f08
#elif BINDING == 2
  use mpi
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Request) :: requests(2)
  STATUS_TYPE :: status
  integer :: rank, other, ierror, i, count, out(8), in(8)
  integer(MPI_ADDRESS_KIND) :: limit
  logical :: found
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  other = 1 - rank
  out = rank + 1
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
  call MPI_Comm_set_name(copy, 'my copy', ierror)
  call MPI_Comm_get_name(copy, name, count, ierror)
  if (name /= 'my copy') stop 1
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, limit, found, ierror)
  if (.not. found .or. limit < 32767) stop 2
  do i = 1, 3
    call MPI_Irecv(in, 8, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, requests(1), ierror)
    call MPI_Isend(out, i, MPI_INTEGER, other, i, copy, requests(2), ierror)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
  end do
  call MPI_Sendrecv(out, 5, MPI_INTEGER, other, 9, in, 8, MPI_INTEGER, other, 9, copy, status, ierror)
  call MPI_Get_count(status, MPI_INTEGER, count, ierror)
  if (count /= 5) stop 3
  call MPI_Allreduce(MPI_IN_PLACE, out, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  if (out(1) /= 3) stop 4
  do i = 1, 100
    call MPI_Iprobe(other, 77, copy, found, status, ierror)
  end do
  call MPI_Barrier(copy, ierror)
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
  call MPI_Barrier(copy, ierror)
  call MPI_Comm_free(copy, ierror)
  call MPI_Finalize(ierror)
end program
