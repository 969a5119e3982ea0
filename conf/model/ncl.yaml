defaults:
  - _trained
  - override /length@_global_.length: short

_target_: graphcf.models.NCL
learning_rate: 0.17
beta1: 0.8
beta2: 0.97
l2_factor: 1.2
temperature: 0.07
anchors: 1024 # rows of each batch that enter a contrast
keys: 1024 # sampled nodes in its sum; null: all
structural_weight: 0.009
structural_item_weight: 0.7
structural_layer: 2
prototype_weight: 8.0e-5
prototype_item_weight: 1.0
prototypes: null # null: one for 8 nodes of a side, at most 1,000
kmeans_rounds: 1
warm_up_epochs: null # before the prototype term starts; null: half of the epochs
negatives: 64
encoder:
  init: 0.15
  start: spectral
  degree_power: 0.25
  value_power: 0.3
