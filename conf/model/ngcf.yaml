defaults: [lightgcn]

_target_: graphcf.models.NGCF
learning_rate: 0.02
l2_factor: 5.0
encoder:
  _target_: graphcf.models.NGCFEncoder
  start: spectral
  degree_power: 0.2
  message_dropout: 0.1
