! sysprof-mpi.h for Fortran. Compile this file with the program, since no two compilers share
! modules, and "use sysprof_mpi". Trailing spaces are no part of a name.
module sysprof_mpi
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: sysprof_region_begin, sysprof_region_end, sysprof_mark, sysprof_mark_value
  public :: sysprof_counter, sysprof_pause, sysprof_resume, sysprof_next_counter_set

  character(*), parameter :: symbols(8) = [character(16) :: "region_begin", "region_end", &
    "mark", "mark_value", "counter", "pause", "resume", "next_counter_set"]

  ! Threads that race store the same values.
  type(c_funptr), volatile, save :: functions(8) = c_null_funptr
  logical, volatile, save :: is_known(8) = .false.

  interface
    type(c_funptr) function dlsym(library, symbol) bind(c)
      import :: c_char, c_funptr, c_ptr
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: symbol(*)
    end function
  end interface

  abstract interface
    subroutine bare() bind(c)
    end subroutine
    subroutine named(name) bind(c)
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine valued(name, value) bind(c)
      import :: c_char, c_double
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end subroutine
  end interface

contains

  subroutine sysprof_region_begin(name)
    character(*), intent(in) :: name
    call call_named(1, name)
  end subroutine

  subroutine sysprof_region_end(name)
    character(*), intent(in) :: name
    call call_named(2, name)
  end subroutine

  subroutine sysprof_mark(name)
    character(*), intent(in) :: name
    call call_named(3, name)
  end subroutine

  subroutine sysprof_mark_value(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    call call_valued(4, name, value)
  end subroutine

  subroutine sysprof_counter(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    call call_valued(5, name, value)
  end subroutine

  subroutine sysprof_pause()
    call call_bare(6)
  end subroutine

  subroutine sysprof_resume()
    call call_bare(7)
  end subroutine

  subroutine sysprof_next_counter_set()
    call call_bare(8)
  end subroutine

  logical function finds(number, address)
    integer, intent(in) :: number
    type(c_funptr), intent(out) :: address
    logical :: was_known
    was_known = is_known(number)
    address = functions(number)
    if (.not. was_known) then
      address = dlsym(c_null_ptr, "sysprof_mpi_" // trim(symbols(number)) // c_null_char)
      functions(number) = address
      is_known(number) = .true.
    end if
    finds = c_associated(address)
  end function

  subroutine call_bare(number)
    integer, intent(in) :: number
    type(c_funptr) :: address
    procedure(bare), pointer :: tracers
    if (.not. finds(number, address)) return
    call c_f_procpointer(address, tracers)
    call tracers()
  end subroutine

  subroutine call_named(number, name)
    integer, intent(in) :: number
    character(*), intent(in) :: name
    type(c_funptr) :: address
    procedure(named), pointer :: tracers
    if (.not. finds(number, address)) return
    call c_f_procpointer(address, tracers)
    call tracers(trim(name) // c_null_char)
  end subroutine

  subroutine call_valued(number, name, value)
    integer, intent(in) :: number
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    type(c_funptr) :: address
    procedure(valued), pointer :: tracers
    if (.not. finds(number, address)) return
    call c_f_procpointer(address, tracers)
    call tracers(trim(name) // c_null_char, value)
  end subroutine

end module
