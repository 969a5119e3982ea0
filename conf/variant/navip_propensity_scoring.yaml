# @package _global_
name: p when scoring
model: {encoder: {weighting: propensity, weight_in_training: false}}
