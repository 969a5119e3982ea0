defaults: [lightgcn]

model.encoder.weight_in_training: [true, false]
model.ips_loss: [false, true]
