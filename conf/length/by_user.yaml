# @package _global_
# 1,600 steps that draw all users equally often, for MultVAE.
trainer: {max_epochs: 40, check_val_every_n_epoch: 4}
data: {steps_per_epoch: 40, edge_power: 1.0}
