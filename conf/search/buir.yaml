defaults: [buir_id]

model.max_dropout: {low: 0.0, high: 0.6}
