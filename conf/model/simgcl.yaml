# @package _global_
defaults: [lightgcn]

model:
  _target_: graphcf.models.SimGCL
  contrast_weight: 0.5
  temperature: 0.2
  noise: 0.1
  anchors: 2048
  encoder:
    skip_inputs: true
