# @package _global_
name: 1/p when scoring
model: {encoder: {weighting: inverse_propensity, weight_in_training: false}}
