! The same as annotated.c.
program annotated
  use mpi
  use sysprof_mpi
  implicit none
  character(20) :: padded = "step"
  integer :: step, error
  call sysprof_region_begin("whole")
  call sysprof_region_begin('set "up"')
  call rest()
  call sysprof_region_end('set "up"')
  call MPI_Init(error)
  do step = 0, 2
    call sysprof_region_begin(padded)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call sysprof_counter("residual", 0.5d0**step)
    call sysprof_region_end("step")
  end do
  call sysprof_mark("solved")
  call sysprof_pause()
  call sysprof_mark("unseen")
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call sysprof_resume()
  call sysprof_next_counter_set()
  call MPI_Finalize(error)
  call sysprof_region_begin("clean up")
  call rest()
  call sysprof_mark_value("files", 2.5d0)
  call sysprof_region_end("clean up")
  call sysprof_region_end("whole")
  print "(a)", "done"
contains
  subroutine rest()
    call execute_command_line("sleep 0.02")
  end subroutine
end program
