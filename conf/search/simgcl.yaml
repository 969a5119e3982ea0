defaults: [sgl]

model.noise: {low: 0.02, high: 0.5, log: true}
