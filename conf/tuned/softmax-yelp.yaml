# @package _global_
model:
  learning_rate: 0.025
  beta1: 0.6
  l2_weight: 3.0e-3
  temperature: 0.16
  negative_weight: 1.5
  negatives: 2048
  uniform_share: 0.0
  encoder: {degree_power: 0.6}
members:
  most_filter_work: 1.0e+12
  shortlist: null
  neighbours: null
  filter: {rank: 384, low_pass_weight: 0.2, degree_power: 0.15}
  weights: {model: 0.2, filter: 1.0, popularity: -0.17}
data: {steps_per_epoch: 20, edge_power: 0.0}
trainer: {max_epochs: 15, check_val_every_n_epoch: 15}
