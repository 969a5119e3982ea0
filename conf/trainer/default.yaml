# Any other argument of Lightning's Trainer can be added: trainer.gradient_clip_val=1
accelerator: auto
devices: 1
num_nodes: 1
enable_progress_bar: true
