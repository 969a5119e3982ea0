defaults: [lightgcn]

model.encoder.depth: {low: 2, high: 4}
model.temperature: {low: 0.04, high: 0.3, log: true}
model.structural_weight: {low: 5.0e-4, high: 5.0e-2, log: true}
model.prototype_weight: {low: 1.0e-5, high: 5.0e-3, log: true}
