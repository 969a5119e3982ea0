# @package _global_
defaults: [lightgcn]

model:
  _target_: graphcf.models.DirectAU
  uniformity_weight: 2.0
  anchors: 2048
