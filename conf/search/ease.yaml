model.ridge: {low: 5.0, high: 5000.0, log: true}
