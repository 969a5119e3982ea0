# @package _global_
model:
  learning_rate: 0.2
  beta2: 0.9
  l2_weight: 7.0e-5
  diversity_weight: 2.0e-3
  encoder: {depth: 2, init: 0.2, degree_power: 0.2}
data: {edge_power: 0.6}
trainer: {max_epochs: 60, check_val_every_n_epoch: 10}
