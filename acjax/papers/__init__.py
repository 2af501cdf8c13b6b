"""The fixed-array networks of Xu et al. and of Castellini et al.: scenes, training and scores."""
