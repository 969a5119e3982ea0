# @package _global_
name: RGCF, soft denoising
model: {diversity_weight: 0.0}
