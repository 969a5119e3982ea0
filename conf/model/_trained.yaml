# Every setting that the trained models share. Each model's file changes some.
learning_rate: 0.07
beta1: 0.9
beta2: 0.999
schedule: cosine
l2_weight: null # null: from the data's size, times l2_factor
l2_factor: 1.0
weight_decay: 0.0
negatives: 1
encoder:
  _target_: graphcf.nn.Encoder
  width: 64
  depth: 3
  init: 0.1 # a standard deviation, or xavier
  start: random # or spectral
  degree_power: 0.0
  value_power: 0.0
  inputs: table # or structural, structural_sum
  skip_inputs: false
  normalisation: symmetric # or row
  weighting: none # or propensity, inverse_propensity
  weight_in_training: true
  denoising: none # or hard, soft
  reliability: cosine # or held_out
  threshold: null # null: 0.45 for cosine, 0.05 for held_out
