defaults:
  - _trained
  - override /length@_global_.length: short

_target_: graphcf.models.SimGCL
learning_rate: 0.08
beta1: 0.8
beta2: 0.98
l2_factor: 0.45
contrast_weight: 0.06
temperature: 0.18
noise: 0.2
anchors: 1024
negatives: 64
encoder:
  depth: 2
  init: 0.05
  start: spectral
  degree_power: 0.3
  skip_inputs: true
  value_power: 0.3
