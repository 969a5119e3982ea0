defaults:
  - lightgcn
  - override /length@_global_.length: short

_target_: graphcf.models.NCL
learning_rate: 0.13
beta1: 0.8
beta2: 0.98
l2_factor: 1.5
temperature: 0.08
anchors: 1024 # rows of each batch that enter a contrast
keys: 1024 # sampled nodes in its sum; null: all
structural_weight: 0.014
structural_item_weight: 0.7
structural_layer: 2
prototype_weight: 8.0e-5
prototype_item_weight: 1.0
prototypes: null # null: one for 8 nodes of a side, at most 1,000
kmeans_rounds: 1
warm_up_epochs: null # before the prototype term starts; null: half of the epochs
encoder:
  init: 0.1
  start: spectral
  degree_power: 0.2
