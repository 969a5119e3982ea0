# @package _global_
model: {learning_rate: 0.14, l2_weight: 4.6e-4}
data: {batch_size: 65536, edge_power: 0.1}
trainer: {max_epochs: 400, check_val_every_n_epoch: 50}
