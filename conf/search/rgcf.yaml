defaults: [lightgcn]

model.learning_rate: {low: 0.02, high: 0.3, log: true}
model.encoder.normalisation: [row, symmetric]
model.diversity_weight: {low: 1.0e-4, high: 0.1, log: true}
model.temperature: {low: 0.08, high: 0.5, log: true}
model.encoder.threshold: {low: 0.35, high: 0.55}
