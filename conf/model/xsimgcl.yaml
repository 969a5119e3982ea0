defaults: [simgcl]

_target_: graphcf.models.XSimGCL
l2_factor: 0.4
negatives: 1
contrast_weight: 0.12
temperature: 0.2
contrast_layer: 1
encoder: {value_power: 0.0}
