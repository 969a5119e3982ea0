defaults: [simgcl]

_target_: graphcf.models.XSimGCL
contrast_weight: 0.12
contrast_layer: 1
