defaults: [_recipe]

model.learning_rate: {low: 0.03, high: 0.6, log: true}
model.l2_factor: {low: 0.1, high: 6.0, log: true}
model.encoder.depth: {low: 1, high: 4}
