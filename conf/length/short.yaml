# @package _global_
# 200 steps, for a spectral start.
trainer: {max_epochs: 20, check_val_every_n_epoch: 4}
data: {steps_per_epoch: 10, edge_power: 0.3}
