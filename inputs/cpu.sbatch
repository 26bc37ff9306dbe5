#!/bin/bash
# Runs a kernos command on CPU nodes, with one rank for each socket:
#   sbatch inputs/cpu.sbatch forest fit table.h5:/x --labels table.h5:/y -o model.h5 \
#     --checkpoint state.h5 --resume
# With those two options it saves its work before the time limit, and queues itself again.
#SBATCH --job-name=kernos
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=32
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK OMP_PROC_BIND=spread OMP_PLACES=threads
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --cpu-bind=cores kernos "$@"
status=$?
((status == 3)) && scontrol requeue "$SLURM_JOB_ID"
exit $status
