defaults: [lightgcn]
