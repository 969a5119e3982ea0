model.learning_rate: {low: 5.0e-4, high: 0.02, log: true}
model.dropout: {low: 0.2, high: 0.8}
model.kl_weight: {low: 0.01, high: 1.0, log: true}
