defaults: [lightgcn]

_target_: graphcf.models.NGCF
learning_rate: 0.02
l2_factor: 5.0
encoder:
  _target_: graphcf.models.NGCFEncoder
  init: 0.1
  message_dropout: 0.1
