defaults:
  - _trained
  - override /length@_global_.length: small_batches

_target_: graphcf.models.BUIR
learning_rate: 0.03
beta1: 0.8
beta2: 0.98
l2_weight: 0.0
weight_decay: 1.0e-5
momentum: 0.92
max_dropout: 0.2
predictor_start: identity
encoder:
  depth: 1
  init: 0.1
  start: spectral
  degree_power: -0.2
