# @package _global_
model:
  learning_rate: 0.014
  l2_factor: 1.83
  negatives: 1
  contrast_weight: 0.55
  temperature: 0.14
  noise: 0.73
  anchors: 4096
  encoder: {init: 0.02, degree_power: 0.0, value_power: 0.0}
data: {steps_per_epoch: 20}
trainer: {max_epochs: 30, check_val_every_n_epoch: 30}
