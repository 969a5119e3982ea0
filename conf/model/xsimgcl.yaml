defaults: [simgcl]

_target_: graphcf.models.XSimGCL
temperature: 0.15
noise: 0.2
contrast_layer: 1
