# @package _global_
model: {degree_power: 0.2}
