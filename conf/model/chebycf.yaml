_target_: graphcf.models.ChebyCF
rank: null # null: one for 100 nodes of the smaller side, at most 256
low_pass_weight: 0.2
order: 8
flatness: 1.5
degree_power: 0.4
