# @package _global_
defaults: [ncl@model]

# To put any other model in NCL's place, add blend=auto to it.
blend: auto
