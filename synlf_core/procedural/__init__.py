"""Generated RGB-D scenes, so that training needs no download."""
