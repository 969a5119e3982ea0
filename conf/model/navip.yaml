defaults:
  - lightgcn
  - override /length@_global_.length: large_batches

_target_: graphcf.models.Navip
learning_rate: 0.12
beta1: 0.8
beta2: 0.95
l2_factor: 0.8
ips_loss: false
min_propensity: 0.05
encoder:
  init: 0.2
  start: spectral
  degree_power: 0.2
  normalisation: row
  weighting: inverse_propensity
