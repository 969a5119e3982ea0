defaults: [default]

accelerator: cpu
