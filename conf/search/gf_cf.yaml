model.rank: {low: 8, high: 512, log: true}
model.low_pass_weight: {low: 0.0, high: 1.5}
