# @package _global_
name: NCL, prototype
model: {structural_weight: 0.0}
