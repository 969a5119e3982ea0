# @package _global_
defaults: [lightgcn@model]

# To blend any other model with GF-CF, add blend=auto to it.
blend: auto
