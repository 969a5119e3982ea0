defaults: [lightgcn]

_target_: graphcf.models.NCL
temperature: 0.05
anchors: 2048 # rows of each batch that enter the contrasts
keys: null
structural_weight: 4.0e-3
structural_item_weight: 1.0
structural_layer: 2
prototype_weight: 8.0e-5
prototype_item_weight: 1.0
prototypes: null # null: one for 8 nodes of a side, at most 1,000
kmeans_rounds: 10
warm_up_epochs: 10
