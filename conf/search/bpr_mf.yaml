defaults: [_recipe]

model.learning_rate: {low: 0.01, high: 0.2, log: true}
model.l2_factor: {low: 0.05, high: 4.0, log: true}
