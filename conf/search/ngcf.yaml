defaults: [_recipe]

model.learning_rate: {low: 3.0e-3, high: 0.1, log: true}
model.l2_factor: {low: 0.3, high: 100.0, log: true}
model.encoder.message_dropout: {low: 0.0, high: 0.4}
model.encoder.depth: {low: 1, high: 3}
