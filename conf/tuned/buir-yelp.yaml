# @package _global_
model:
  learning_rate: 0.012
  weight_decay: 1.6e-6
  momentum: 0.97
  encoder: {init: 0.16, degree_power: -0.28}
data: {steps_per_epoch: 20, edge_power: 0.58}
trainer: {max_epochs: 10, check_val_every_n_epoch: 10}
