# @package _global_
model:
  learning_rate: 0.14
  beta1: 0.85
  beta2: 0.98
  l2_factor: 3.34
  negatives: 1
  temperature: 0.057
  anchors: 2048
  keys: 2048
  structural_weight: 0.015
  warm_up_epochs: 16
  encoder: {depth: 2, init: 0.26, degree_power: 0.38, value_power: 0.3}
data: {steps_per_epoch: 20, edge_power: 0.35}
trainer: {max_epochs: 24, check_val_every_n_epoch: 12}
