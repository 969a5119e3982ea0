# @package _global_
model:
  learning_rate: 0.1
  beta1: 0.85
  beta2: 0.98
  negatives: 1
  prototype_weight: 8.0e-5
  l2_weight: 5.0e-4
  temperature: 0.057
  anchors: 2048
  keys: 2048
  structural_weight: 0.01
  warm_up_epochs: 32
  encoder: {depth: 3, width: 128, init: 0.18, degree_power: 0.38, value_power: 0.3}
members:
  most_filter_work: 1.0e+12
  shortlist: null
  neighbours: null
  filter: {rank: 512, order: 3, low_pass_weight: 0.2, degree_power: 0.4}
  weights: {model: 0.3, filter: 0.99, popularity: -0.09}
data: {steps_per_epoch: 20, edge_power: 0.35}
trainer: {max_epochs: 40, check_val_every_n_epoch: 40}
