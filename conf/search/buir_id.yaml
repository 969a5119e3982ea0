model.learning_rate: {low: 1.0e-3, high: 0.05, log: true}
model.weight_decay: {low: 5.0e-7, high: 5.0e-4, log: true}
model.momentum: {low: 0.9, high: 0.998}
model.encoder.init: {low: 0.005, high: 0.1, log: true}
