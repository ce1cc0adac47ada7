"""The paper's methods and ablations beside ours, trained and scored under one protocol."""
