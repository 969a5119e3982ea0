_target_: graphcf.models.ItemKNN
neighbours: 100
own_power: 0.6 # a link is divided by each end's number of users, to these powers
neighbour_power: 0.3
