! A program with its own wrappers of two Fortran routines.
program wrapped
  include 'mpif.h'
  integer :: rank, error, value = 0
  call mpi_init(error)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) call mpi_send(value, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
  if (rank == 1) call mpi_recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call mpi_finalize(error)
end program

subroutine mpi_init(error)
  integer :: error
  call pmpi_init(error)
end subroutine

subroutine mpi_send(value, count, type, peer, tag, comm, error)
  integer :: value, count, type, peer, tag, comm, error
  call pmpi_send(value, count, type, peer, tag, comm, error)
end subroutine
