# One SLURM job for each job of the sweep. Add hydra.launcher.partition=NAME.
defaults: [submitit_slurm]

nodes: ${trainer.num_nodes}
tasks_per_node: ${trainer.devices}
gpus_per_node: ${trainer.devices}
cpus_per_task: 4
mem_gb: 32
timeout_min: 120
max_num_timeout: 5 # a requeued job goes on from its checkpoint
