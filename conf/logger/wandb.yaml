# Other arguments of wandb.init can be added: +logger.tags=[baseline]
_target_: graphcf.training.tracking.WandbRun
project: graphcf
entity: null
group: null # null: the sweep's folder name
name: null # null: the run's folder name
mode: null # null: online if you are logged in, else offline
