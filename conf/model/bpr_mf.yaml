defaults: [lightgcn]

learning_rate: 0.01
encoder:
  depth: 0
  init: 0.003
