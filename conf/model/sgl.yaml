defaults:
  - _trained
  - override /length@_global_.length: short

_target_: graphcf.models.SGL
learning_rate: 0.1
beta1: 0.8
beta2: 0.98
l2_factor: 1.3
contrast_weight: 0.01
temperature: 0.1
dropout: 0.1
anchors: 1024 # rows of each batch that enter a contrast
keys: 1024 # sampled nodes in its sum; null: all
encoder:
  init: 0.07
  start: spectral
  degree_power: 0.3
