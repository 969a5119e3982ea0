# @package _global_
model:
  learning_rate: 0.027
  l2_factor: 0.96
  contrast_weight: 0.135
  temperature: 0.17
  dropout: 0.2
  anchors: 4096
  keys: 4096
  encoder: {init: 0.064, degree_power: 0.48}
data: {steps_per_epoch: 20, edge_power: 0.55}
trainer: {max_epochs: 10}
