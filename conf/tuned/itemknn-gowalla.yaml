# @package _global_
model: {neighbours: 300, neighbour_power: 0.3, shrinkage: 0.0}
