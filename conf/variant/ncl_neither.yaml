# @package _global_
name: NCL, no contrast
model: {structural_weight: 0.0, prototype_weight: 0.0}
