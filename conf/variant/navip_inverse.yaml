# @package _global_
name: 1/p in training too
model: {encoder: {weighting: inverse_propensity, weight_in_training: true}}
