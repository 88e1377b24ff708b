/* The job's start and end. */
#ifndef SYSPROF_BACKEND_JOB_H
#define SYSPROF_BACKEND_JOB_H

void job_adopt_world(void);

/* Before MPI_Abort, which kills this rank and all the others. */
void job_note_abort(int code);

#endif
