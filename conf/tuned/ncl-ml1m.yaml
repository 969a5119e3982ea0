# @package _global_
model: {learning_rate: 0.14, temperature: 0.067, structural_weight: 1.5e-3, warm_up_epochs: 50}
data: {steps_per_epoch: 5, edge_power: 0.4}
trainer: {max_epochs: 100, check_val_every_n_epoch: 25}
