# @package _global_
model:
  learning_rate: 0.14
  beta2: 0.98
  l2_factor: 1.5
  negatives: 1
  temperature: 0.067
  structural_weight: 1.5e-3
  warm_up_epochs: 50
  encoder: {init: 0.1, degree_power: 0.2, value_power: 0.0}
data: {steps_per_epoch: 5, edge_power: 0.4}
trainer: {max_epochs: 100, check_val_every_n_epoch: 25}
