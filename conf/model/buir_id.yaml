defaults: [buir]

max_dropout: 0.0
encoder:
  depth: 0
