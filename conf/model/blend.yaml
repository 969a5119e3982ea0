# @package _global_
# To put any other model in NCL's place, add blend=auto to it.
defaults:
  - ncl@model
  - override /length@_global_.length: brief

blend: auto
model:
  learning_rate: 0.2
  beta1: 0.7
  beta2: 0.9
  l2_factor: 1.5
  negatives: 64
  temperature: 0.09
  anchors: 512
  keys: 512
  structural_weight: 0.012
  structural_item_weight: 0.7
  prototype_weight: 0.0
  encoder: {depth: 2, init: 0.15, degree_power: 0.25, value_power: 0.3}
