/* The job's start and end. */
#ifndef SYSPROF_BACKEND_JOB_H
#define SYSPROF_BACKEND_JOB_H

void job_adopt_world(void);

#endif
