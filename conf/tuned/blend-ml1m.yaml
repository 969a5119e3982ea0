# @package _global_
defaults: [ncl-ml1m]
