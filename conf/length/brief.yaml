# @package _global_
# 60 steps, for the model inside the blend.
trainer: {max_epochs: 6, check_val_every_n_epoch: 6}
data: {steps_per_epoch: 10, edge_power: 0.3}
