# @package _global_
model: {learning_rate: 0.15, l2_weight: 1.0e-4}
