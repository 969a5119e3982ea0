defaults:
  - _trained
  - override /length@_global_.length: short

_target_: graphcf.models.DirectAU
learning_rate: 0.04
beta1: 0.8
beta2: 0.98
l2_weight: 0.01
uniformity_weight: 0.5
anchors: 1024 # rows of each batch that enter a contrast
encoder:
  depth: 2
  start: spectral
  degree_power: 0.5
  skip_inputs: true
