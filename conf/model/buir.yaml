defaults:
  - _trained
  - override /length@_global_.length: small_batches

_target_: graphcf.models.BUIR
learning_rate: 0.05
beta1: 0.8
beta2: 0.98
l2_weight: 0.0
weight_decay: 2.0e-5
momentum: 0.92
max_dropout: 0.2
predictor_start: identity
encoder:
  depth: 2
  init: 0.05
  start: spectral
  degree_power: -0.5
