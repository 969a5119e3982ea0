# @package _global_
model:
  learning_rate: 0.2
  beta2: 0.9
  l2_factor: 0.07875
  negatives: 1
  temperature: 0.2
  diversity_weight: 2.0e-3
  encoder: {depth: 2, init: 0.2, degree_power: 0.2, value_power: 0.0, normalisation: row}
data: {edge_power: 0.6}
trainer: {max_epochs: 60, check_val_every_n_epoch: 10}
