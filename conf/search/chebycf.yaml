defaults: [gf_cf]

model.flatness: {low: 0.5, high: 20.0, log: true}
model.degree_power: {low: 0.0, high: 0.6}
