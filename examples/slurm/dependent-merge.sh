#!/bin/bash
# ./dependent-merge.sh ./app [ARGUMENT]...
# Submits a job that only records, and a small one that merges after it, however it ends. So the
# large allocation never waits for a merge.
set -euo pipefail

echo '<trace enabled="yes"><merge enabled="no"/></trace>' >no-merge.xml

job=$(sbatch --parsable --nodes=2 --ntasks-per-node=1 --time=10 /dev/stdin "$@" <<'END'
#!/bin/bash
srun sysprof-run -c no-merge.xml -o trace-%j "$@"
END
)
job=${job%%;*} # after it comes the cluster's name

sbatch --parsable --dependency="afterany:$job" --ntasks=1 --time=10 \
    --wrap="sysprof-merge --remove-spool trace-$job; sysprof-report trace-$job"
