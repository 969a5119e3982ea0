# @package _global_
name: RGCF, hard denoising
model: {diversity_weight: 0.0, encoder: {denoising: hard}}
