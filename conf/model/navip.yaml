defaults:
  - _trained
  - override /length@_global_.length: medium

_target_: graphcf.models.Navip
learning_rate: 0.25
beta1: 0.8
beta2: 0.95
l2_factor: 0.7
ips_loss: false
min_propensity: 0.05
negatives: 64
encoder:
  init: 0.2
  start: spectral
  degree_power: 0.2
  normalisation: row
  weighting: inverse_propensity
  value_power: 0.3
