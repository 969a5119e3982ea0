# @package _global_
name: NCL, both
