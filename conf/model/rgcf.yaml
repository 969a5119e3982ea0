defaults:
  - _trained
  - override /length@_global_.length: large_batches

_target_: graphcf.models.RGCF
learning_rate: 0.14
beta1: 0.8
beta2: 0.85
l2_factor: 1.2
diversity_weight: 0.01
added_share: 0.1
temperature: 0.12
anchors: 512 # rows of each batch that enter a contrast
keys: 1024 # sampled nodes in its sum; null: all
negatives: 64
encoder:
  init: 0.17
  start: spectral
  degree_power: 0.3
  inputs: structural
  normalisation: symmetric
  denoising: soft
  value_power: 0.3
