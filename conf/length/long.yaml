# @package _global_
# 1,600 steps, for a random start.
trainer: {max_epochs: 40, check_val_every_n_epoch: 1}
data: {steps_per_epoch: 40, edge_power: 0.0}
