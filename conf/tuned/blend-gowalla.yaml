# @package _global_
defaults: [lightgcn-gowalla]
