_target_: graphcf.models.GFCF
rank: null # null: one for 100 nodes of the smaller side, at most 256
low_pass_weight: 0.3
