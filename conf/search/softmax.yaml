defaults: [_recipe]

model.learning_rate: {low: 5.0e-3, high: 0.15, log: true}
model.l2_weight: {low: 1.0e-4, high: 0.1, log: true}
model.temperature: {low: 0.08, high: 0.4, log: true}
model.negative_weight: {low: 0.8, high: 1.7}
