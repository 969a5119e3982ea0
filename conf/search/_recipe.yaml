# A list gives choices; {low, high, log} gives a range, of whole numbers if both ends are.
data.edge_power: {low: 0.0, high: 0.9}
trainer.max_epochs: {low: 10, high: 80, log: true}
model.encoder.init: {low: 0.02, high: 0.4, log: true}
