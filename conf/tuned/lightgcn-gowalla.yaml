# @package _global_
model: {learning_rate: 0.07, l2_weight: 1.5e-4}
data: {batch_size: 65536, edge_power: 0.35}
trainer: {max_epochs: 1000, check_val_every_n_epoch: 250}
