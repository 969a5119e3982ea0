# @package _global_
name: p in training too
model: {encoder: {weighting: propensity, weight_in_training: true}}
