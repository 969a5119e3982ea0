# @package _global_
model:
  learning_rate: 0.05
  l2_weight: 0.03
  uniformity_weight: 1.7
  anchors: 4096
  encoder: {degree_power: 0.38, value_power: 0.7}
data: {steps_per_epoch: 20, edge_power: 0.26}
