#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=10
# sbatch trace-and-merge.sbatch ./app [ARGUMENT]...
# Traces a program and reads its trace in one allocation. Set SLURM_MPI_TYPE to pmix for Open MPI,
# or to pmi2 for MPICH, unless that is the site's default.
trace=trace-$SLURM_JOB_ID

srun sysprof-run -o "$trace" "$@"
status=$?

# A job merges itself in MPI_Finalize, unless it was short of time or memory, or never got there.
[[ -f $trace/manifest.pb ]] || srun sysprof-merge "$trace"
sysprof-report "$trace"
exit $status
