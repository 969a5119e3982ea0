# @package _global_
# 240 steps that draw users fairly evenly, as suits BUIR.
trainer: {max_epochs: 8, check_val_every_n_epoch: 2}
data: {steps_per_epoch: 30, edge_power: 0.7}
