defaults: [lightgcn]

_target_: graphcf.models.BUIR
learning_rate: 4.0e-3
l2_weight: 0.0
weight_decay: 5.0e-6
momentum: 0.99
max_dropout: 0.2
predictor_start: random
encoder:
  depth: 2
  init: 0.03
