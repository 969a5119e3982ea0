# @package _global_
name: RGCF, neither
model: {diversity_weight: 0.0, encoder: {denoising: none, threshold: null}}
