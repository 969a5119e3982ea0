# @package _global_
model:
  learning_rate: 0.02
  l2_factor: 0.84
  negatives: 1
  encoder: {init: 0.3, degree_power: 0.0, value_power: 0.0}
data: {steps_per_epoch: 5, edge_power: 0.4}
trainer: {max_epochs: 100, check_val_every_n_epoch: 25}
