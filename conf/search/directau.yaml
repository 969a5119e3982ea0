defaults: [_recipe]

model.learning_rate: {low: 5.0e-3, high: 0.15, log: true}
model.l2_weight: {low: 1.0e-4, high: 0.3, log: true}
model.uniformity_weight: {low: 0.1, high: 5.0, log: true}
