_target_: graphcf.models.ItemKNN
neighbours: 100
own_power: 0.6 # a link is divided by each end's number of users, to these powers
neighbour_power: 0.8
shrinkage: 100.0 # added to the neighbour's users, so that a rare item is not lifted by chance
