model.confidence: {low: 0.5, high: 100.0, log: true}
model.ridge: {low: 0.5, high: 500.0, log: true}
