defaults: [lightgcn]

learning_rate: 0.05
l2_factor: 0.9
encoder:
  depth: 0
  init: 0.15
