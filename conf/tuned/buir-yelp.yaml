# @package _global_
model: {learning_rate: 0.014, momentum: 0.96}
data: {batch_size: 16384}
trainer: {check_val_every_n_epoch: 4}
