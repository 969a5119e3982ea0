# @package _global_
defaults: [lightgcn-yelp]
