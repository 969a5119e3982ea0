model.neighbours: {low: 10, high: 500, log: true}
model.own_power: {low: 0.0, high: 1.0}
model.neighbour_power: {low: 0.0, high: 1.0}
model.shrinkage: {low: 1.0, high: 500.0, log: true}
