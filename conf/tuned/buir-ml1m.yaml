# @package _global_
model: {learning_rate: 0.02, weight_decay: 5.0e-6, encoder: {init: 0.05, degree_power: -0.3}}
data: {edge_power: 0.9}
