# @package _global_
defaults: [lightgcn-ml1m]
