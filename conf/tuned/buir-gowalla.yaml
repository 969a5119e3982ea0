# @package _global_
model:
  weight_decay: 8.0e-6
  momentum: 0.94
  encoder: {init: 0.08, degree_power: -0.4, value_power: 0.3}
data: {steps_per_epoch: 25, edge_power: 0.8}
trainer: {max_epochs: 24, check_val_every_n_epoch: 24}
