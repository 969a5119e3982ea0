# @package _global_
defaults: [lightgcn]

model:
  _target_: graphcf.models.SampledSoftmax
  temperature: 0.15
  negative_weight: 1.0
  negatives: 2048
