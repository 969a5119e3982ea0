defaults: [sgl]

model.noise: {low: 0.02, high: 0.8, log: true}
