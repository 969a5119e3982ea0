# @package _global_
name: Mean
model: {encoder: {weighting: none}}
