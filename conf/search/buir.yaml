defaults: [_recipe]

model.learning_rate: {low: 5.0e-3, high: 0.1, log: true}
model.weight_decay: {low: 5.0e-7, high: 5.0e-4, log: true}
model.momentum: {low: 0.8, high: 0.99}
model.max_dropout: {low: 0.0, high: 0.6}
model.encoder.depth: {low: 1, high: 3}
trainer.max_epochs: {low: 4, high: 24, log: true}
