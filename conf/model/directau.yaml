defaults: [lightgcn]

_target_: graphcf.models.DirectAU
learning_rate: 0.01
uniformity_weight: 0.5
anchors: 2048
