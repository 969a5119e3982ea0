# Without a graph, BUIR does better from a random start and on the long schedule.
defaults: [_trained]

_target_: graphcf.models.BUIR
learning_rate: 4.0e-3
l2_weight: 0.0
weight_decay: 5.0e-6
momentum: 0.99
max_dropout: 0.0
predictor_start: random
encoder:
  depth: 0
  init: 0.03
