_target_: graphcf.models.EASE
ridge: null # null: from the data's size
