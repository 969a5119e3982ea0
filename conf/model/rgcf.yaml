defaults: [lightgcn]

_target_: graphcf.models.RGCF
diversity_weight: 4.1e-3
added_share: 0.1
temperature: 0.2
anchors: 2048
keys: null
encoder:
  inputs: structural
  normalisation: row
  denoising: soft
