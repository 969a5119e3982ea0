defaults:
  - _trained
  - override /length@_global_.length: medium

_target_: graphcf.models.LightGCN
learning_rate: 0.25
beta1: 0.8
beta2: 0.98
negatives: 64
encoder:
  depth: 3
  init: 0.15
  start: spectral
  degree_power: 0.2
  value_power: 0.3
