defaults: [lightgcn]

model.learning_rate: {low: 0.01, high: 0.3, log: true}
model.contrast_weight: {low: 3.0e-3, high: 1.0, log: true}
model.temperature: {low: 0.08, high: 0.5, log: true}
