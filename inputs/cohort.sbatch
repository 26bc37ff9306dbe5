#!/bin/bash
# Fits COMMIT to each subject's folder, as a job array. The list has a folder on each line:
#   sbatch --array=1-$(grep -c '' subjects.txt) inputs/cohort.sbatch subjects.txt
# Subjects that have a result are skipped, so the same line finishes a cohort that was cut short.
#SBATCH --job-name=kernos-cohort
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --time=00:30:00
#SBATCH --signal=USR1@120

set -eu
subject=$(sed -n "${SLURM_ARRAY_TASK_ID}p" "$1" | tr -d '\r')
[[ -z $subject || -e $subject/commit/streamline_weights.txt ]] && exit
cd "$subject"

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK OMP_PROC_BIND=spread OMP_PLACES=threads
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" kernos commit fit --dwi dwi.nii.gz --bvals bvals \
  --bvecs bvecs --tractogram tracks.tck --d-perp none -o commit --checkpoint commit.h5 --resume
