# @package _global_
# NCL's settings for Yelp, with its summed contrasts restated as means.
defaults:
  - paper/base
  - override /model: ncl
  - override /data: yelp_ncl

model:
  learning_rate: 1.0e-3
  schedule: constant
  l2_weight: 1.0e-6
  temperature: 0.05
  anchors: 4096
  keys: null
  structural_weight: 4.1e-3
  structural_item_weight: 1.5
  prototype_weight: 4.1e-4
  prototypes: 2000
  kmeans_rounds: 10
  warm_up_epochs: 20
  encoder: {init: xavier}
data: {split: random, batch_size: 4096}
trainer: {max_epochs: 300}
monitor: ndcg@10
patience: 10
