# @package _global_
# Vectors for a large, sparse graph from one pass over its pairs. The settings were chosen on Yelp.
defaults:
  - override /model: softmax
  - override /tuned: null

model:
  learning_rate: 0.07
  beta1: 0.5
  beta2: 0.9
  temperature: 0.145
  negative_weight: 1.35
  negatives: 512
  uniform_share: 0.0
  encoder: {value_power: 0.3}
data: {steps_per_epoch: 30, edge_power: 0.26}
trainer: {max_epochs: 1, limit_val_batches: 0}
