#!/bin/bash
# Runs a kernos command with one rank for each GPU:
#   sbatch inputs/gpu.sbatch label volume.h5 --stats -o regions.h5
# Every rank sees its node's GPUs, and takes one by its local rank. --gpus-per-task would hide the
# others, which breaks --device-buffers within a node.
#SBATCH --job-name=kernos
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK OMP_PROC_BIND=spread OMP_PLACES=threads
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --cpu-bind=cores kernos "$@"
status=$?
((status == 3)) && scontrol requeue "$SLURM_JOB_ID"
exit $status
