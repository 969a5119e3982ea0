# @package _global_
model:
  learning_rate: 0.018
  l2_factor: 3.45
  contrast_weight: 0.4
  temperature: 0.12
  noise: 0.5
  anchors: 4096
  encoder: {depth: 3, init: 0.03, degree_power: 0.5}
data: {steps_per_epoch: 20, edge_power: 0.38}
trainer: {max_epochs: 40, check_val_every_n_epoch: 40}
