defaults: [ncl]

trainer.max_epochs: {low: 4, high: 24, log: true}
