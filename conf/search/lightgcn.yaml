# A list gives choices; {low, high, log} gives a range, of whole numbers if both ends are.
model.learning_rate: {low: 5.0e-3, high: 0.3, log: true}
model.l2_weight: {low: 3.0e-5, high: 3.0e-2, log: true}
model.encoder.init: {low: 0.01, high: 0.3, log: true}
