# @package _global_
# RGCF's settings for ML-1M. Its threshold prunes nothing.
defaults:
  - paper/base
  - override /model: rgcf
  - override /data: ml1m

model:
  learning_rate: 1.0e-4
  schedule: constant
  l2_weight: 1.0e-6
  diversity_weight: 4.1e-3
  temperature: 0.2
  anchors: 4096
  keys: null
  encoder: {init: xavier, inputs: structural_sum, normalisation: row, threshold: 0.02}
data: {batch_size: 4096}
trainer: {max_epochs: 300}
monitor: ndcg@10
patience: 10
