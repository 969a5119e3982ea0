defaults:
  - _trained
  - override /length@_global_.length: by_user

_target_: graphcf.models.MultVAE
learning_rate: 0.003
code_width: 64
dropout: 0.5
kl_weight: 0.2 # reached halfway through training
anchors: 512 # users in a step
encoder:
  width: 256 # of the hidden layers
  depth: 0
  init: 0.05
