# @package _global_
name: NCL, structural
model: {prototype_weight: 0.0}
