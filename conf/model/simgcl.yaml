defaults: [lightgcn]

_target_: graphcf.models.SimGCL
learning_rate: 0.01
contrast_weight: 0.03
temperature: 0.2
noise: 0.1
anchors: 2048
encoder:
  init: 0.02
  skip_inputs: true
