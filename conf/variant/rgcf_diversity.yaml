# @package _global_
name: RGCF, diversity
model: {encoder: {denoising: none, threshold: null}}
