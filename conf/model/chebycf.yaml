_target_: graphcf.models.ChebyCF
rank: null # null: one for 100 nodes of the smaller side and one for pairs_per_vector pairs, at most 256
pairs_per_vector: 2000
low_pass_weight: 0.6
order: 4
flatness: 1.5
degree_power: 0.3
