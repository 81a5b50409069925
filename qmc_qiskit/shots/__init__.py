"""How many shots a model needs: curves, plans and sequential measurement."""
