# @package _global_
defaults: [buir]

model:
  max_dropout: 0.0
  encoder:
    depth: 0
