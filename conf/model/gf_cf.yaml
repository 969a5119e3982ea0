_target_: graphcf.models.GFCF
rank: null # null: one for 100 nodes of the smaller side and one for pairs_per_vector pairs, at most 256
pairs_per_vector: 2000
low_pass_weight: 0.3
