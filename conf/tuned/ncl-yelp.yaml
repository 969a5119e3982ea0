# @package _global_
model:
  beta1: 0.85
  beta2: 0.98
  l2_factor: 3.2
  negatives: 32
  temperature: 0.057
  keys: 2048
  structural_weight: 0.015
  warm_up_epochs: 10
  encoder: {depth: 2, init: 0.26, degree_power: 0.38}
data: {steps_per_epoch: 20, edge_power: 0.35}
trainer: {max_epochs: 14, check_val_every_n_epoch: 14}
