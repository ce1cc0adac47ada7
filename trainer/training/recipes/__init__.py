"""How each recipe's model is trained. A recipe takes a `Job` and returns a `FittedRecipe`."""
