! With a constant array constructor, gfortran gives these calls the subroutine's last line.
subroutine work(comm)
  use mpi
  implicit none
  integer :: comm, rank, error, pair(2)
  call MPI_Comm_rank(comm, rank, error) ! @first
  pair = [0, 4]
  call MPI_Barrier(comm, error) ! @second
  print *, pair
  call MPI_Barrier(comm, error) ! @third
  print *, rank
end subroutine

program misplaced_lines
  use mpi
  implicit none
  integer :: error
  call MPI_Init(error)
  call work(MPI_COMM_WORLD)
  call MPI_Finalize(error) ! @last
end
