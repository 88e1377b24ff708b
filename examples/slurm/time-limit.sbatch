#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=10
#SBATCH --signal=B:USR1@120
# sbatch time-limit.sbatch ./app [ARGUMENT]...
# For a program that hangs, or runs until its time is up. Its trace survives the limit anyway, but
# this script stops it two minutes early, so that the report is in the job's output.
trace=trace-$SLURM_JOB_ID

srun sysprof-run -o "$trace" "$@" &
trap 'scancel --signal=TERM "$SLURM_JOB_ID.0"' USR1
until wait; do :; done # the signal interrupts it

# On every node, so that it also collects what lies there.
[[ -f $trace/manifest.pb ]] || srun sysprof-merge "$trace"
sysprof-report "$trace"
