# @package _global_
model:
  learning_rate: 0.06
  beta1: 0.85
  beta2: 0.98
  negatives: 1
  prototype_weight: 8.0e-5
  l2_weight: 1.5e-3
  temperature: 0.057
  anchors: 2048
  keys: 2048
  structural_weight: 0.015
  warm_up_epochs: 36
  encoder: {depth: 3, width: 256, init: 0.13, degree_power: 0.38, value_power: 0.3}
members:
  most_filter_work: 1.0e+12
  shortlist: null
  neighbours: null
  filter: {rank: 384, low_pass_weight: 0.2, degree_power: 0.15}
  weights: {model: 0.26, filter: 1.0, popularity: -0.19}
data: {steps_per_epoch: 20, edge_power: 0.35}
trainer: {max_epochs: 44, check_val_every_n_epoch: 44}
