/* How a rank with files on its node tells the SLURM plugin where they belong. A check is a file
 * that holds the path of the spool directory. Its name is the step's prefix, the rank's PID, a dash
 * and its birth. */
#ifndef SYSPROF_SPOOL_CLAIM_CHECK_H
#define SYSPROF_SPOOL_CLAIM_CHECK_H

#define CLAIM_CHECK_DIRECTORY "/dev/shm"

/* Set by the plugin, to sysprof-staged-UID-NODE-JOB.STEP- */
#define CLAIM_CHECK_VARIABLE "SYSPROF_SLURM_CHECKS"

/* Does nothing without the plugin. */
void claim_check_leave(const char *spool_directory);

#endif
