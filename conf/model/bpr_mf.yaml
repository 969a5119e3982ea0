# @package _global_
defaults: [lightgcn]

model:
  encoder:
    depth: 0
