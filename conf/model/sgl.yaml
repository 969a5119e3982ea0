defaults: [lightgcn]

_target_: graphcf.models.SGL
contrast_weight: 0.02
temperature: 0.2
dropout: 0.1
anchors: 2048
keys: null
