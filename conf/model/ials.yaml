_target_: graphcf.models.IALS
width: 64
confidence: 10.0 # a chosen item weighs 1 + this, and any other 1
ridge: 30.0
rounds: 10
solver_steps: 3
