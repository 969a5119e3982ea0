defaults:
  - _trained
  - override /length@_global_.length: short

_target_: graphcf.models.SampledSoftmax
learning_rate: 0.03
beta1: 0.8
beta2: 0.98
l2_weight: 0.0
temperature: 0.2
negative_weight: 1.0 # on the log-sum
negatives: 1024
uniform_share: 0.33 # of the batch's negatives; 0: each group of rows has its own positives instead
encoder:
  depth: 2
  start: spectral
  degree_power: 0.5
  skip_inputs: true
