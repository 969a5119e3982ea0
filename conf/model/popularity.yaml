_target_: graphcf.models.Popularity
