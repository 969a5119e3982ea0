defaults: [lightgcn]

_target_: graphcf.models.Navip
ips_loss: false
min_propensity: 0.05
encoder:
  normalisation: row
  weighting: inverse_propensity
