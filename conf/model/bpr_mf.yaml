defaults:
  - lightgcn
  - override /length@_global_.length: short

learning_rate: 0.03
beta1: 0.8
beta2: 0.98
encoder:
  depth: 0
  start: spectral
  degree_power: 0.2
