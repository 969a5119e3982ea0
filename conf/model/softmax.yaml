defaults: [lightgcn]

_target_: graphcf.models.SampledSoftmax
learning_rate: 0.01
l2_weight: 0.0
temperature: 0.2
negative_weight: 0.7 # on the log-sum; below 1 keeps some of popularity's effect
negatives: 2048
shared: false
